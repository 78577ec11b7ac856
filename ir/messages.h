// Small pieces from which error messages are made.
#pragma once

#include <format>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "netc/error.h"

namespace netc::ir {

std::string vformat(std::string_view pattern, std::format_args arguments);

/// `std::format`, with its engine compiled once: inline, that adds seconds to each file's build.
template <class... Args>
std::string format(std::format_string<Args...> pattern, Args&&... args) {
  return ir::vformat(pattern.get(), std::make_format_args(args...));
}

template <class... Args>
[[noreturn]] void fail(std::format_string<Args...> pattern, Args&&... args) {
  throw Error(ir::format(pattern, std::forward<Args>(args)...));
}

/// A mistake in one argument of a call, so that a front end can point at that argument.
class ArgumentError : public Error {
 public:
  ArgumentError(std::string_view argument, std::string message)
      : Error(std::move(message)), argument_(argument) {}

  const std::string& argument() const { return argument_; }

 private:
  std::string argument_;
};

template <class... Args>
[[noreturn]] void fail_at(std::string_view argument, std::format_string<Args...> pattern,
                          Args&&... args) {
  throw ArgumentError(argument, ir::format(pattern, std::forward<Args>(args)...));
}

/// "; did you mean 'size'?" for the candidate nearest to `unknown`, or "" if none is near.
std::string suggestion(std::string_view unknown, std::span<const std::string> candidates);

/// The items as text, with `separator` between them.
template <class Range>
std::string join(Range&& items, std::string_view separator = ", ") {
  std::string text;
  std::string_view before;
  for (const auto& item : std::forward<Range>(items)) {
    text += ir::format("{}{}", before, item);
    before = separator;
  }
  return text;
}

}  // namespace netc::ir
