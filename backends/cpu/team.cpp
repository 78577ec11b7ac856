#include "backends/cpu/team.h"

#include <hwy/cache_control.h>
#include <omp.h>

#include <thread>
#include <utility>

#ifdef __x86_64__
#include <pmmintrin.h>
#endif

namespace netc::backends::cpu {
namespace {

// The fewest cycles of work that are worth handing to another thread.
constexpr std::int64_t least_resident_part = 2'000;
constexpr std::int64_t least_woken_part = 20'000;

std::atomic<int>& busy_threads() {
  static std::atomic<int> busy = 0;
  return busy;
}

// Spins at first, then yields, in case the thread that it waits for needs this core.
template <class Done>
void wait_until(const Done& done) {
  constexpr int spins_before_yielding = 4096;
  for (int spins = 0; !done(); spins = std::min(spins + 1, spins_before_yielding)) {
    if (spins < spins_before_yielding) {
      hwy::Pause();
    } else {
      std::this_thread::yield();
    }
  }
}

}  // namespace

ThreadLease::ThreadLease(int wanted) {
  constexpr int most_threads = 1024;
  static const int cores = omp_get_num_procs();
  wanted = wanted <= 0 ? cores : std::min(wanted, most_threads);
  int busy = busy_threads().load();
  while (true) {
    threads_ = std::clamp(std::max(cores, wanted) - busy, 1, wanted);
    if (busy_threads().compare_exchange_weak(busy, busy + threads_)) {
      break;
    }
  }
}

ThreadLease::~ThreadLease() {
  busy_threads() -= threads_;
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

void Team::resize(int size) {
  size_ = size;
  if (std::cmp_less(mailboxes_.size(), size)) {
    mailboxes_ = std::vector<Mailbox>(static_cast<size_t>(size));
  }
}

int Team::parts_for(std::int64_t cycles) const {
  const std::int64_t parts = cycles / (resident_ ? least_resident_part : least_woken_part);
  return static_cast<int>(std::clamp<std::int64_t>(parts, 1, size_));
}

void Team::run(int parts, FunctionRef<int> work) {
  if (parts <= 1) {
    for (int part = 0; part < parts; ++part) {
      work(part);
    }
    return;
  }
  if (resident_) {
    run_resident(parts, work);
  } else {
    // Always the whole team: OpenMP ends the threads that a smaller one leaves out.
#pragma omp parallel num_threads(size_)
    {
      const FlushDenormals flush;
      for (int part = omp_get_thread_num(); part < parts; part += omp_get_num_threads()) {
        attempt(work, part);
      }
    }
  }
  rethrow_failure();
}

void Team::run_resident(int parts, FunctionRef<int> work) {
  for (int part = 1; part < parts; ++part) {
    Mailbox& mailbox = mailboxes_[static_cast<size_t>(part)];
    mailbox.work = work;
    mailbox.state.store(State::posted, std::memory_order_release);
  }
  attempt(work, 0);
  for (int part = 1; part < parts; ++part) {
    std::atomic<State>& state = mailboxes_[static_cast<size_t>(part)].state;
    // A thread that has not started its part by now has lost its core. Do not wait for it.
    State seen = state.load(std::memory_order_acquire);
    if (seen == State::posted && state.compare_exchange_strong(seen, State::idle)) {
      attempt(work, part);
    } else {
      wait_until([&] { return state.load(std::memory_order_acquire) == State::idle; });
    }
  }
}

void Team::serve(int part) {
  Mailbox& mailbox = mailboxes_[static_cast<size_t>(part)];
  while (true) {
    State seen = State::idle;
    wait_until([&] {
      seen = mailbox.state.load(std::memory_order_relaxed);
      return seen != State::idle;
    });
    if (seen == State::dismissed) {
      return;
    }
    if (mailbox.state.compare_exchange_strong(seen, State::taken)) {
      attempt(*mailbox.work, part);  // NOLINT(*-unchecked-optional-access)
      mailbox.state.store(State::idle, std::memory_order_release);
    }
  }
}

void Team::stay_resident(std::int64_t cycles_per_step, FunctionRef<> body) {
  if (resident_ || size_ == 1 || cycles_per_step < 2 * least_resident_part) {
    body();
    return;
  }
  const auto set_all = [&](State state) {
    for (Mailbox& mailbox : mailboxes_) {
      mailbox.state = state;
    }
  };
  set_all(State::idle);
  resident_ = true;
#pragma omp parallel num_threads(size_)
  if (omp_get_thread_num() == 0) {
    attempt([&](int /*part*/) { body(); }, 0);
    set_all(State::dismissed);
  } else {
    const FlushDenormals flush;
    serve(omp_get_thread_num());
  }
  resident_ = false;
  rethrow_failure();
}

void Team::attempt(FunctionRef<int> work, int part) noexcept {
  try {
    work(part);
  } catch (...) {
    const std::scoped_lock lock(failure_mutex_);
    failure_ = std::current_exception();
  }
}

void Team::rethrow_failure() {
  if (failure_) {
    std::rethrow_exception(std::exchange(failure_, nullptr));
  }
}

}  // namespace netc::backends::cpu
