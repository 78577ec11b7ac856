// The threads of one call. They are OpenMP's, so that netc and oneDNN never compete for cores.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <exception>
#include <mutex>
#include <optional>
#include <vector>

#include "backends/cpu/function_ref.h"

namespace netc::backends::cpu {

/// Takes threads from the process's budget of one for each core. It always grants the caller's own.
class ThreadLease {
 public:
  /// 0 asks for all cores.
  explicit ThreadLease(int wanted);
  ~ThreadLease();
  ThreadLease(const ThreadLease&) = delete;
  ThreadLease& operator=(const ThreadLease&) = delete;

  int threads() const { return threads_; }

 private:
  int threads_ = 1;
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

class Team {
 public:
  void resize(int size);
  int size() const { return size_; }
  bool is_resident() const { return resident_; }

  /// Into how many parts work of about that many CPU cycles is worth cutting.
  int parts_for(std::int64_t cycles) const;

  /// Calls `work(part)` for each part, of which there are at most `size()`. A part stays on one
  /// thread from call to call where it can, and so finds its data in that core's cache.
  void run(int parts, FunctionRef<int> work);

  /// Calls `work(begin, end)` on ranges that cover [0, count).
  template <class Work>
  void split(std::int64_t count, std::int64_t cycles_each, const Work& work) {
    const int parts =
        static_cast<int>(std::min<std::int64_t>(parts_for(count * cycles_each), count));
    if (parts == 1) {
      work(std::int64_t{0}, count);
    } else {
      run(parts, [&](int part) { work(count * part / parts, count * (part + 1) / parts); });
    }
  }

  /// Calls `body` on this thread, while the others stand by. `run` then reaches them within a
  /// cache miss or two, which makes it worth sharing a single step of a loop, unless
  /// the step is very short.
  void stay_resident(std::int64_t cycles_per_step, FunctionRef<> body);

 private:
  enum class State : std::uint8_t { idle, posted, taken, dismissed };

  struct alignas(128) Mailbox {
    std::atomic<State> state = State::idle;
    std::optional<FunctionRef<int>> work;
  };

  void run_resident(int parts, FunctionRef<int> work);
  void serve(int part);
  void attempt(FunctionRef<int> work, int part) noexcept;
  void rethrow_failure();

  int size_ = 1;
  bool resident_ = false;
  std::vector<Mailbox> mailboxes_;
  std::mutex failure_mutex_;
  std::exception_ptr failure_;
};

}  // namespace netc::backends::cpu
