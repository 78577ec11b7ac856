// Kernels that rank the rows of a sequence.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <vector>

#include "backends/cpu/kernels/kernels.h"
#include "ir/messages.h"

namespace netc::backends::cpu {
namespace {

using Index = std::int32_t;
using Floats = std::span<const float>;

Floats segment_of(const View& x, std::int64_t segment) {
  return {x.floats() + x.innermost().begin(segment),
          static_cast<size_t>(x.innermost().length(segment))};
}

// The positions of the `count` greatest values, best first. They last until the thread's next call.
std::span<const Index> best_positions(Floats values, std::int64_t count) {
  static thread_local std::vector<Index> order;
  order.resize(values.size());
  std::ranges::iota(order, 0);
  const auto end = order.begin() + std::min(count, std::ssize(order));
  std::ranges::partial_sort(order, end, {}, [&](Index position) {
    const float value = values[static_cast<size_t>(position)];
    return std::pair(std::isnan(value) ? -INFINITY : -value, position);
  });
  return {order.begin(), end};
}

double discounted_gain(Floats scores, Floats relevance, std::int64_t top) {
  double gain = 0;
  double rank = 0;
  for (const Index position : best_positions(scores, top)) {
    gain += (std::exp2(double{relevance[static_cast<size_t>(position)]}) - 1) / std::log(rank + 2);
    ++rank;
  }
  return gain;
}

// One sample's paths through the expansions of a search. Each candidate that an expansion keeps is
// a path, which the next expansion extends by a sub-sequence of scores.
class Paths {
 public:
  bool gold_has_left() const { return gold_path_ == -1; }

  void expand(const View& scores, const View& candidates, std::int64_t width, Index gold,
              std::int64_t sample) {
    const RowRange own = candidates.rows_of(Level::sample, sample);
    if (own.end - own.begin != std::ssize(totals_)) {
      ir::fail(
          "an expansion must have a sub-sequence for each of the {} paths before it, but has {}",
          totals_.size(), own.end - own.begin);
    }
    const std::vector<double> before = std::exchange(totals_, {});
    const std::int64_t gold_parent = std::exchange(gold_path_, -1);
    gold_total_ += score_of(segment_of(scores, own.begin + gold_parent), gold);
    for (std::int64_t parent = 0; parent < std::ssize(before); ++parent) {
      const std::int64_t row = own.begin + parent;
      for (const float candidate :
           Floats(candidates.floats() + (row * width), static_cast<size_t>(width))) {
        if (parent == gold_parent && double{candidate} == gold && gold_has_left()) {
          gold_path_ = std::ssize(totals_);
        }
        if (candidate != -1) {
          totals_.push_back(before[static_cast<size_t>(parent)] +
                            score_of(segment_of(scores, row), candidate));
        }
      }
    }
  }

  float cost() && {
    if (gold_has_left()) {
      totals_.push_back(gold_total_);
    }
    const double max = std::ranges::max(totals_);
    const double sum = std::ranges::fold_left(
        totals_, 0.0, [&](double so_far, double total) { return so_far + std::exp(total - max); });
    return static_cast<float>(max + std::log(sum) - gold_total_);
  }

 private:
  static float score_of(Floats scores, double position) {
    if (position != std::floor(position) || position < 0 ||
        position >= static_cast<double>(scores.size())) {
      ir::fail("there is no candidate {} among {} scores", position, scores.size());
    }
    return scores[static_cast<size_t>(position)];
  }

  std::vector<double> totals_{0};
  std::int64_t gold_path_ = 0;
  double gold_total_ = 0;
};

}  // namespace

Kernel make_kernel(const ir::SegmentTopK& op, const Site& site) {
  return [op, in = site.input(0), out = site.output()](Frame& frame) {
    const View& x = frame[in];
    float* result = frame.allocate(out, x.flattened());
    for_each_segment(frame, x.innermost(), 10, [&](std::int64_t segment) {
      float* row = result + (segment * op.k);
      std::fill(std::ranges::copy(best_positions(segment_of(x, segment), op.k), row).out,
                row + op.k, -1.0F);
    });
  };
}

Kernel make_kernel(const ir::Ndcg& op, const Site& site) {
  return [op, in = site.inputs(), out = site.output()](Frame& frame) {
    const View& x = frame[in[0]];
    check_same_layout(x, frame[in[1]]);
    float* result = frame.allocate(out, x.flattened());
    for_each_segment(frame, x.innermost(), 40, [&](std::int64_t segment) {
      const Floats relevance = segment_of(frame[in[1]], segment);
      const double ideal = discounted_gain(relevance, relevance, op.top);
      const double gain = discounted_gain(segment_of(x, segment), relevance, op.top);
      result[segment] = ideal == 0 ? 0 : static_cast<float>(gain / ideal);
    });
  };
}

Kernel make_kernel(const ir::BeamCost& /*op*/, const Site& site) {
  return [in = site.inputs(), out = site.output()](Frame& frame) {
    for (size_t first = 0; first < in.size(); first += 3) {
      check_same_layout(frame[in[first]].flattened(), frame[in[first + 1]]);
    }
    const std::int64_t samples = frame[in[2]].rows;
    float* result = frame.allocate(out, {.rows = samples});
    for (std::int64_t sample = 0; sample < samples; ++sample) {
      Paths paths;
      for (size_t first = 0; first < in.size() && !paths.gold_has_left(); first += 3) {
        const Index gold = frame[in[first + 2]].ids()[static_cast<size_t>(sample)];
        paths.expand(frame[in[first]], frame[in[first + 1]], in[first + 1].width, gold, sample);
      }
      result[sample] = std::move(paths).cost();
    }
  };
}

}  // namespace netc::backends::cpu
