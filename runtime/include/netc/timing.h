// Times warm calls of a predictor.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <string>

#include "netc/predictor.h"

namespace netc {

struct Timing {
  std::int64_t calls = 0;
  double median_ms = 0;
  double min_ms = 0;
  double p90_ms = 0;
};

/// Warms up for a fifth of `duration`, then times calls for `duration`, and at least three.
Timing time_calls(const Predictor& predictor, const Inputs& inputs, const RunOptions& options,
                  std::chrono::duration<double> duration);

/// Each layer's mean milliseconds in a call. Profiling has a cost, so they may exceed `time_calls`.
std::map<std::string, double> profile_calls(const Predictor& predictor, const Inputs& inputs,
                                            RunOptions options,
                                            std::chrono::duration<double> duration);

}  // namespace netc
