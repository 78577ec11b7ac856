#include "netc/timing.h"

#include <algorithm>
#include <vector>

namespace netc {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr size_t min_calls = 3;
constexpr double warm_up_share = 0.2;

// The milliseconds of each call.
std::vector<double> repeat(const Predictor& predictor, const Inputs& inputs,
                           const RunOptions& options, Seconds duration, size_t at_least) {
  std::vector<double> times;
  const Clock::time_point start = Clock::now();
  while (times.size() < at_least || Clock::now() - start < duration) {
    const Clock::time_point before = Clock::now();
    predictor.run(inputs, options);
    times.push_back(std::chrono::duration<double, std::milli>(Clock::now() - before).count());
  }
  return times;
}

void warm_up(const Predictor& predictor, const Inputs& inputs, const RunOptions& options,
             Seconds duration) {
  predictor.run(inputs, options);  // The first call compiles.
  repeat(predictor, inputs, options, duration * warm_up_share, 1);
}

}  // namespace

Timing time_calls(const Predictor& predictor, const Inputs& inputs, const RunOptions& options,
                  Seconds duration) {
  warm_up(predictor, inputs, options, duration);
  std::vector<double> times = repeat(predictor, inputs, options, duration, min_calls);
  std::ranges::sort(times);
  return {.calls = std::ssize(times),
          .median_ms = times[times.size() / 2],
          .min_ms = times.front(),
          .p90_ms = times[times.size() * 9 / 10]};
}

std::map<std::string, double> profile_calls(const Predictor& predictor, const Inputs& inputs,
                                            RunOptions options, Seconds duration) {
  warm_up(predictor, inputs, options, duration);
  std::map<std::string, double> profile;
  options.profile = &profile;
  const size_t calls = repeat(predictor, inputs, options, duration, min_calls).size();
  for (auto& [layer, time] : profile) {
    time *= 1000 / static_cast<double>(calls);
  }
  return profile;
}

}  // namespace netc
