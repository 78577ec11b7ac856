#include "backends/cpu/worker.h"

#include <hwy/cache_control.h>

#include <chrono>
#include <memory>
#include <thread>
#include <utility>

#ifdef __x86_64__
#include <pmmintrin.h>
#endif

namespace netc::backends::cpu {
namespace {

// Longer than the serial stretches within a call, and too short to matter to an idle program.
constexpr std::chrono::microseconds time_awake{500};

// Spins for some microseconds, then offers the core to any thread that needs it. False if not done.
template <class Done>
bool spin_briefly(const Done& done) {
  constexpr int spins = 1024;
  for (int spin = 0; spin < spins; ++spin) {
    if (done()) {
      return true;
    }
    hwy::Pause();
  }
  std::this_thread::yield();
  return false;
}

}  // namespace

Worker& Worker::start() {
  std::unique_ptr<Worker> worker(new Worker());
  Worker& started = *worker;
  std::thread([owned = std::move(worker)] { owned->serve(); }).detach();
  return started;
}

void Worker::post(FunctionRef<int> work, int part) {
  work_ = work;
  part_ = part;
  if (state_.exchange(State::posted) == State::asleep) {
    state_.notify_one();
  }
}

std::exception_ptr Worker::finish() {
  State seen = state_.load();
  if (seen == State::posted && state_.compare_exchange_strong(seen, State::idle)) {
    attempt();
  }
  while (!spin_briefly([&] { return state_.load() != State::taken; })) {
  }
  return failure_ ? std::exchange(failure_, nullptr) : nullptr;
}

void Worker::serve() {
  const FlushDenormals flush;
  while (true) {
    await_post();
    if (State posted = State::posted; state_.compare_exchange_strong(posted, State::taken)) {
      attempt();
      state_.store(State::idle, std::memory_order_release);
    }
  }
}

void Worker::await_post() {
  const auto is_posted = [&] { return state_.load(std::memory_order_relaxed) == State::posted; };
  if (spin_briefly(is_posted)) {
    return;
  }
  const auto bedtime = std::chrono::steady_clock::now() + time_awake;
  while (std::chrono::steady_clock::now() < bedtime) {
    if (spin_briefly(is_posted)) {
      return;
    }
  }
  if (State idle = State::idle; state_.compare_exchange_strong(idle, State::asleep)) {
    state_.wait(State::asleep);
  }
}

void Worker::attempt() noexcept {
  try {
    (*work_)(part_);
  } catch (...) {
    failure_ = std::current_exception();
  }
}

#ifdef __x86_64__
FlushDenormals::FlushDenormals() : saved_(_mm_getcsr()) {
  _mm_setcsr(saved_ | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON);
}

FlushDenormals::~FlushDenormals() {
  _mm_setcsr(saved_);
}
#else
FlushDenormals::FlushDenormals() = default;
FlushDenormals::~FlushDenormals() = default;
#endif

}  // namespace netc::backends::cpu
