// Dynamic programmes along a sequence: the linear-chain CRF, and CTC.
#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/simd/row_functions.h"
#include "ir/messages.h"

namespace netc::backends::cpu {
namespace {

using Index = std::int32_t;
using Ids = std::span<const Index>;

// One sequence's rows.
struct Steps {
  const float* data;
  std::int64_t length;
  std::int64_t width;

  Steps(const View& x, std::int64_t row_width, std::int64_t segment)
      : data(x.floats() + (x.innermost().begin(segment) * row_width)),
        length(x.innermost().length(segment)),
        width(row_width) {}

  const float* operator[](std::int64_t step) const { return data + (step * width); }
};

Ids ids_of(const View& x, std::int64_t segment) {
  return x.ids().subspan(static_cast<size_t>(x.innermost().begin(segment)),
                         static_cast<size_t>(x.innermost().length(segment)));
}

// Arithmetic on rows of one width.
class Vectors {
 public:
  explicit Vectors(std::int64_t width) : width_(width) {}

  void add(const float* a, const float* b, float* out) const {
    add_({.out = {out}, .in = {{{a}, {b}}}, .width = width_});
  }
  void subtract(float amount, float* x) const {
    subtract_({.out = {x}, .in = {{{x}, {&amount}}}, .width = width_});
  }
  void exp(const float* x, float* out) const {
    exp_({.out = {out}, .in = {{{x}}}, .width = width_});
  }
  void log(const float* x, float* out) const {
    log_({.out = {out}, .in = {{{x}}}, .width = width_});
  }
  float max(const float* x) const {
    float found = 0;
    max_({.out = {&found}, .in = {{{x}}}, .width = 1, .count = width_});
    return found;
  }

 private:
  std::int64_t width_;
  RowFunction add_ = row_functions().binary(ir::BinaryKind::add, Scalar::neither);
  RowFunction subtract_ = row_functions().binary(ir::BinaryKind::sub, Scalar::right);
  RowFunction exp_ = row_functions().unary(ir::UnaryKind::exp);
  RowFunction log_ = row_functions().unary(ir::UnaryKind::log);
  RowFunction max_ = row_functions().reduce(ir::BinaryKind::max);
};

// log(sum of exp(a[i] + b[i * stride]))
double log_sum_exp(const float* a, const float* b, std::int64_t stride, std::int64_t count) {
  double max = -INFINITY;
  for (std::int64_t index = 0; index < count; ++index) {
    max = std::max(max, double{a[index]} + b[index * stride]);
  }
  double sum = 0;
  for (std::int64_t index = 0; index < count; ++index) {
    sum += std::exp(double{a[index]} + b[index * stride] - (std::isinf(max) ? 0 : max));
  }
  return std::log(sum) + (std::isinf(max) ? 0 : max);
}

// The rows of a CRF's weight.
struct Transitions {
  const float* start;
  const float* end;
  const float* between;  // [from, to]
  std::int64_t tags;

  Transitions(const float* weight, std::int64_t count)
      : start(weight), end(weight + count), between(weight + (2 * count)), tags(count) {}
};

// The forward algorithm. A step is a product of exponentials, scaled so that none overflows.
class Partition {
 public:
  void prepare(const Transitions& crf) {
    const auto tags = static_cast<size_t>(crf.tags);
    column_max_.resize(tags);
    factors_.resize(tags * tags);
    functions_->reduce(ir::BinaryKind::max)({.out = {column_max_.data()},
                                             .in = {{{crf.between}}},
                                             .width = crf.tags,
                                             .count = crf.tags});
    functions_->binary(ir::BinaryKind::sub,
                       Scalar::neither)({.out = {factors_.data(), crf.tags},
                                         .in = {{{crf.between, crf.tags}, {column_max_.data()}}},
                                         .rows = crf.tags,
                                         .width = crf.tags});
    Vectors(crf.tags * crf.tags).exp(factors_.data(), factors_.data());
  }

  double logarithm(const Transitions& crf, const Steps& scores) const {
    static thread_local Buffer buffer;
    const Vectors vectors(crf.tags);
    float* forward = buffer.reserve(3 * crf.tags);
    float* sums = forward + crf.tags;
    float* next = sums + crf.tags;
    double scale = 0;
    vectors.add(crf.start, scores[0], forward);
    for (std::int64_t step = 1; step < scores.length; ++step) {
      const float max = vectors.max(forward);
      scale += max;
      vectors.subtract(max, forward);
      vectors.exp(forward, next);
      functions_->weighted_sum({.out = sums,
                                .table = factors_.data(),
                                .index = nullptr,
                                .weights = next,
                                .count = crf.tags,
                                .width = crf.tags});
      vectors.log(sums, next);
      vectors.add(next, column_max_.data(), next);
      redo_underflows(crf, forward, sums, next);
      vectors.add(next, scores[step], forward);
    }
    return scale + log_sum_exp(forward, crf.end, 1, crf.tags);
  }

 private:
  // Scores that forbid a transition can leave a tag only paths too unlikely for a float.
  static void redo_underflows(const Transitions& crf, const float* forward, const float* sums,
                              float* next) {
    constexpr float least_exact_sum = 1e-25F;
    for (std::int64_t tag = 0; tag < crf.tags; ++tag) {
      if (!(sums[tag] >= least_exact_sum)) {
        next[tag] = static_cast<float>(log_sum_exp(forward, crf.between + tag, crf.tags, crf.tags));
      }
    }
  }

  std::vector<float> column_max_;
  std::vector<float> factors_;
  const RowFunctions* functions_ = &row_functions();
};

double path_score(const Transitions& crf, const Steps& scores, Ids tags) {
  double score = double{crf.start[tags.front()]} + crf.end[tags.back()];
  for (size_t step = 0; step < tags.size(); ++step) {
    score += scores[static_cast<std::int64_t>(step)][tags[step]];
    score += step == 0 ? 0 : crf.between[(tags[step - 1] * crf.tags) + tags[step]];
  }
  return score;
}

// The first i at which a[i] + b[i * stride] is greatest.
Index best_sum(const float* a, const float* b, std::int64_t stride, std::int64_t count) {
  Index best = 0;
  float max = -INFINITY;
  for (Index index = 0; index < count; ++index) {
    if (const float sum = a[index] + b[index * stride]; sum > max) {
      max = sum;
      best = index;
    }
  }
  return best;
}

// Only the best scores are kept on the way there. The way back finds the one tag before each.
void decode(const Transitions& crf, const Steps& scores, Index* tags) {
  static thread_local Buffer buffer;
  const Vectors vectors(crf.tags);
  float* best = buffer.reserve(scores.length * crf.tags);
  vectors.add(crf.start, scores[0], best);
  for (std::int64_t step = 1; step < scores.length; ++step, best += crf.tags) {
    float* next = best + crf.tags;
    row_functions().max_plus({.out = next,
                              .table = crf.between,
                              .index = nullptr,
                              .weights = best,
                              .count = crf.tags,
                              .width = crf.tags});
    vectors.add(next, scores[step], next);
  }
  tags[scores.length - 1] = best_sum(best, crf.end, 1, crf.tags);
  for (std::int64_t step = scores.length - 1; step > 0; --step) {
    best -= crf.tags;
    tags[step - 1] = best_sum(best, crf.between + tags[step], crf.tags, crf.tags);
  }
}

// The states are the labels, with a blank before, between and after them. A state is reached from
// itself, from the one before, and past a blank from a different label.
double ctc_log_likelihood(const Steps& log_probabilities, Ids labels, std::int64_t blank) {
  if (std::ranges::contains(labels, blank)) {
    ir::fail("a label is {}, which is the blank", blank);
  }
  static thread_local std::vector<float> memory;
  const std::int64_t states = (2 * std::ssize(labels)) + 1;
  const std::int64_t padded = states + 2;
  memory.assign(static_cast<size_t>(4 * padded), -INFINITY);
  float* forward = memory.data() + 2;
  float* next = forward + padded;
  float* skips = next + padded;
  float* skipping = skips + padded;
  for (size_t label = 1; label < labels.size(); ++label) {
    skips[(2 * label) + 1] = labels[label] != labels[label - 1] ? 0 : -INFINITY;
  }
  forward[0] = 0;
  const Vectors vectors(states);
  for (std::int64_t step = 0; step < log_probabilities.length; ++step) {
    vectors.add(forward - 2, skips, skipping);
    row_functions().log_sum_exp(
        {.out = {next}, .in = {{{forward}, {forward - 1}, {skipping}}}, .width = states});
    for (std::int64_t state = 0; state < states; ++state) {
      next[state] +=
          log_probabilities[step][state % 2 == 0 ? blank : labels[static_cast<size_t>(state / 2)]];
    }
    std::swap(forward, next);
  }
  constexpr float zero = 0;
  return log_sum_exp(forward + states - 2, &zero, 0, 2);
}

}  // namespace

Kernel make_kernel(const ir::CrfCost& /*op*/, const Site& site) {
  return [in = site.inputs(), out = site.output(),
          scratch = site.prepare.new_scratch()](Frame& frame) {
    const View& x = frame[in[0]];
    check_same_layout(x, frame[in[2]]);
    float* result = frame.allocate(out, x.flattened());
    const Transitions crf(frame[in[1]].floats(), in[0].width);
    auto& partition = frame.scratch<Partition>(scratch);
    partition.prepare(crf);
    for_each_segment(frame, x.innermost(), 200 + (in[1].width / 8), [&](std::int64_t segment) {
      const Steps scores(x, crf.tags, segment);
      const double cost = scores.length == 0
                              ? 0
                              : partition.logarithm(crf, scores) -
                                    path_score(crf, scores, ids_of(frame[in[2]], segment));
      result[segment] = static_cast<float>(cost);
    });
  };
}

Kernel make_kernel(const ir::Viterbi& /*op*/, const Site& site) {
  return [in = site.inputs(), out = site.output()](Frame& frame) {
    const View& x = frame[in[0]];
    auto* tags = frame.allocate<Index>(out, x);
    const Transitions crf(frame[in[1]].floats(), in[0].width);
    for_each_segment(frame, x.innermost(), 50 + (in[1].width / 8), [&](std::int64_t segment) {
      if (const Steps scores(x, crf.tags, segment); scores.length > 0) {
        decode(crf, scores, tags + x.innermost().begin(segment));
      }
    });
  };
}

Kernel make_kernel(const ir::CtcCost& op, const Site& site) {
  return [op, in = site.inputs(), out = site.output()](Frame& frame) {
    const View& x = frame[in[0]];
    check_same_layout(x.flattened(), frame[in[1]].flattened());
    float* result = frame.allocate(out, x.flattened());
    for_each_segment(frame, x.innermost(), 300, [&](std::int64_t segment) {
      const double cost = 0 - ctc_log_likelihood(Steps(x, in[0].width, segment),
                                                 ids_of(frame[in[1]], segment), op.blank);
      result[segment] = op.zero_infinity && std::isinf(cost) ? 0 : static_cast<float>(cost);
    });
  };
}

}  // namespace netc::backends::cpu
