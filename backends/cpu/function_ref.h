#pragma once

#include <concepts>

namespace netc::backends::cpu {

/// Refers to a callable without owning it, so that passing a lambda never allocates.
template <class... Args>
class FunctionRef {
 public:
  template <std::invocable<Args...> Callable>
  FunctionRef(const Callable& callable)  // NOLINT(*-explicit-constructor)
      : callable_(&callable), call_([](const void* target, Args... args) {
          (*static_cast<const Callable*>(target))(args...);
        }) {}

  void operator()(Args... args) const { call_(callable_, args...); }

 private:
  const void* callable_;
  void (*call_)(const void*, Args...);
};

}  // namespace netc::backends::cpu
