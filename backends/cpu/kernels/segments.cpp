// Kernels that work across the rows of a sequence.
#include <algorithm>
#include <cmath>

#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/kernels/weighted_sum.h"
#include "backends/cpu/simd/row_functions.h"

namespace netc::backends::cpu {
namespace {

class Reducer {
 public:
  Reducer(ir::Reduction kind, std::int64_t width)
      : kind_(kind),
        width_(width),
        reduce_(row_functions().reduce(kind == ir::Reduction::max ? ir::BinaryKind::max
                                                                  : ir::BinaryKind::add)),
        divide_(row_functions().binary(ir::BinaryKind::div, Scalar::right)) {}

  void reduce(const float* rows, std::int64_t count, float* out) const {
    if (count == 0) {
      std::fill_n(out, width_, 0.0F);
      return;
    }
    if (kind_ == ir::Reduction::argmax) {
      find_maxima(rows, count, out);
      return;
    }
    reduce_({.out = {out}, .in = {{{rows}}}, .width = width_, .count = count});
    if (kind_ == ir::Reduction::mean || kind_ == ir::Reduction::sum_over_sqrt) {
      const auto length = static_cast<float>(count);
      const float divisor = kind_ == ir::Reduction::mean ? length : std::sqrt(length);
      divide_({.out = {out, 0}, .in = {{{out, 0}, {&divisor, 0}}}, .width = width_});
    }
  }

 private:
  // From the last row to the first, so that the first of equal maxima counts.
  void find_maxima(const float* rows, std::int64_t count, float* out) const {
    static thread_local Buffer buffer;
    float* maxima = buffer.reserve(width_);
    row_functions().reduce(ir::BinaryKind::max)(
        {.out = {maxima}, .in = {{{rows}}}, .width = width_, .count = count});
    for (std::int64_t row = count - 1; row >= 0; --row) {
      for (std::int64_t column = 0; column < width_; ++column) {
        if (const float value = rows[(row * width_) + column];
            value == maxima[column] || std::isnan(value)) {
          out[column] = static_cast<float>(row);
        }
      }
    }
  }

  ir::Reduction kind_;
  std::int64_t width_;
  RowFunction reduce_;
  RowFunction divide_;
};

}  // namespace

Kernel make_kernel(const ir::SegmentReduce& op, const Site& site) {
  const Port in = site.input(0);
  return [level = op.level, reducer = Reducer(op.kind, in.width), in,
          divided = site.inputs().back(), out = site.output()](Frame& frame) {
    const Layout& x = frame[divided];
    const Layout layout = x.grouped_to(level);
    float* result = frame.allocate(out, layout);
    const std::int64_t cycles = in.width * x.rows / (8 * std::max<std::int64_t>(layout.rows, 1));
    frame.team.split(layout.rows, cycles, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t group = begin; group < end; ++group) {
        const RowRange rows = x.rows_of(level, group);
        reducer.reduce(frame[in].floats() + (rows.begin * in.width), rows.end - rows.begin,
                       result + (group * in.width));
      }
    });
  };
}

Kernel make_kernel(const ir::SegmentSoftmax& op, const Site& site) {
  const RowFunction softmax = op.log ? row_functions().log_softmax : row_functions().softmax;
  return [softmax, in = site.input(0), out = site.output()](Frame& frame) {
    const View& x = frame[in];
    float* result = frame.allocate(out, x);
    const Segments& segments = x.innermost();
    for (std::int64_t segment = 0; segment < segments.count(); ++segment) {
      const std::int32_t first = segments.begin(segment);
      softmax({.out = {result + first, 0},
               .in = {{{x.floats() + first, 0}}},
               .width = segments.length(segment)});
    }
  };
}

Kernel make_kernel(const ir::SegmentConcat& /*op*/, const Site& site) {
  return [layer = site.node().layer, in = site.inputs(), out = site.output(),
          scratch = site.prepare.new_scratch()](Frame& frame) {
    const View& a = frame[in[0]];
    const View& b = frame[in[1]];
    check_same_layout(a.flattened(), b.flattened());
    auto& joined = frame.scratch<Segments>(scratch);
    joined.clear(layer);
    for (std::int64_t segment = 0; segment < a.innermost().count(); ++segment) {
      joined.append(std::int64_t{a.innermost().length(segment)} + b.innermost().length(segment));
    }
    float* result = frame.allocate(out, a.with_innermost(joined));
    for_each_segment(frame, joined, out.width / 4, [&](std::int64_t segment) {
      float* next = result + (joined.begin(segment) * out.width);
      for (const View* side : {&a, &b}) {
        const Segments& own = side->innermost();
        next = std::copy_n(side->floats() + (own.begin(segment) * out.width),
                           own.length(segment) * out.width, next);
      }
    });
  };
}

Kernel make_kernel(const ir::WeightedSum& /*op*/, const Site& site) {
  return [sum = WeightedSum(site), table = site.input(0), out = site.output()](Frame& frame) {
    sum.run(frame, frame[table].floats(), out.width, frame.allocate(out, sum.result_layout(frame)));
  };
}

}  // namespace netc::backends::cpu
