#pragma once

#include <cstdint>

#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/simd/row_functions.h"

namespace netc::backends::cpu {

/// The index and weights of a `weighted_sum` or a `projected_sum`, which apply to any table.
class WeightedSum {
 public:
  explicit WeightedSum(const Site& site)
      : index_(site.input(1)), weights_(site.input(2)), level_(site.node().result()->type.level) {}

  Layout result_layout(Frame& frame) const { return frame[index_].grouped_to(level_); }

  void run(Frame& frame, const float* table, std::int64_t width, float* out) const {
    const View& index = frame[index_];
    const View& weights = frame[weights_];
    check_same_layout(index, weights);
    const Segments& segments = index.innermost();
    const std::int64_t cycles =
        width * index.rows / (16 * std::max<std::int64_t>(segments.count(), 1));
    frame.team.split(segments.count(), cycles, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t segment = begin; segment < end; ++segment) {
        functions_->weighted_sum({.out = out + (segment * width),
                                  .table = table,
                                  .index = index.ids().data() + segments.begin(segment),
                                  .weights = weights.floats() + segments.begin(segment),
                                  .count = segments.length(segment),
                                  .width = width});
      }
    });
  }

 private:
  Port index_;
  Port weights_;
  Level level_;
  const RowFunctions* functions_ = &row_functions();
};

}  // namespace netc::backends::cpu
