#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <optional>

#include "backends/cpu/function_ref.h"

namespace netc::backends::cpu {

/// A thread that takes one job at a time from a mailbox. It stays awake for a moment after each, so
/// that the steps of a loop reach it within a cache miss or two, and then sleeps.
class alignas(128) Worker {
 public:
  /// Starts a thread. Workers live as long as the process.
  static Worker& start();

  void post(FunctionRef<int> work, int part);
  /// Returns when the job is done, with what it threw, if anything. If the thread has not begun,
  /// because it is asleep or has lost its core, the caller does the job rather than wait.
  std::exception_ptr finish();

 private:
  enum class State : std::uint32_t { idle, asleep, posted, taken };

  Worker() = default;

  [[noreturn]] void serve();
  void await_post();
  void attempt() noexcept;

  std::atomic<State> state_ = State::idle;
  std::optional<FunctionRef<int>> work_;
  int part_ = 0;
  std::exception_ptr failure_;
};

/// While it lives, this thread rounds denormals to zero. A decaying state is otherwise very slow.
class FlushDenormals {
 public:
  FlushDenormals();
  ~FlushDenormals();
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;

 private:
  unsigned saved_ = 0;
};

}  // namespace netc::backends::cpu
