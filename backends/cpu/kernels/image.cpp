// Pooling and batch norm. oneDNN refuses Paddle's windows that lie wholly in the padding, and an
// optimised graph has no batch norm left, so both are written here.
#include <algorithm>
#include <cmath>

#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/simd/row_functions.h"

namespace netc::backends::cpu {
namespace {

// A planar image is as many channels-last images as it has channels, each with one.
struct Planes {
  std::int64_t count;
  std::int64_t height;
  std::int64_t width;
  std::int64_t channels;

  Planes(const Shape& shape, bool channels_last)
      : count(channels_last ? 1 : shape[0]),
        height(shape[channels_last ? 0 : 1]),
        width(shape[channels_last ? 1 : 2]),
        channels(channels_last ? shape[2] : 1) {}
};

class Pooler {
 public:
  Pooler(const ir::Pool& op, const Site& site)
      : op_(op),
        from_(site.operand(0)->type.shape, op.channels_last),
        to_(site.node().result()->type.shape, op.channels_last),
        in_(site.input(0)),
        out_(site.output()),
        combine_(row_functions().binary(
            op.kind == ir::PoolKind::max ? ir::BinaryKind::max : ir::BinaryKind::add,
            Scalar::neither)),
        divide_(row_functions().binary(ir::BinaryKind::div, Scalar::right)) {}

  void operator()(Frame& frame) const {
    const View& x = frame[in_];
    float* result = frame.allocate(out_, x);
    const std::int64_t cycles =
        to_.width * (op_.window[0] * op_.window[1]) * (4 + (to_.channels / 8));
    frame.team.split(
        x.rows * to_.count * to_.height, cycles, [&](std::int64_t begin, std::int64_t end) {
          for (std::int64_t line = begin; line < end; ++line) {
            const float* plane =
                x.floats() + (line / to_.height * from_.height * from_.width * from_.channels);
            const Span rows = window(line % to_.height, 0, from_.height);
            for (std::int64_t column = 0; column < to_.width; ++column) {
              pool(plane, rows, window(column, 1, from_.width),
                   result + (((line * to_.width) + column) * to_.channels));
            }
          }
        });
  }

 private:
  struct Span {
    std::int64_t first;
    std::int64_t count;
  };

  Span window(std::int64_t position, size_t axis, std::int64_t extent) const {
    const std::int64_t start = (position * op_.stride[axis]) - op_.padding[axis];
    const std::int64_t first = std::max<std::int64_t>(start, 0);
    return {.first = first, .count = std::min(start + op_.window[axis], extent) - first};
  }

  void pool(const float* plane, Span rows, Span columns, float* out) const {
    const std::int64_t channels = from_.channels;
    const bool empty = rows.count <= 0 || columns.count <= 0;
    const bool max = op_.kind == ir::PoolKind::max;
    std::fill_n(out, channels, max && !empty ? -INFINITY : 0.0F);
    if (empty) {
      return;
    }
    for (std::int64_t row = rows.first; row < rows.first + rows.count; ++row) {
      const float* pixels = plane + (((row * from_.width) + columns.first) * channels);
      combine_({.out = {out, 0},
                .in = {{{out, 0}, {pixels, channels}}},
                .rows = columns.count,
                .width = channels});
    }
    if (!max) {
      const auto area =
          static_cast<float>(op_.kind == ir::PoolKind::mean ? rows.count * columns.count
                                                            : op_.window[0] * op_.window[1]);
      divide_({.out = {out, 0}, .in = {{{out, 0}, {&area, 0}}}, .width = channels});
    }
  }

  ir::Pool op_;
  Planes from_;
  Planes to_;
  Port in_;
  Port out_;
  RowFunction combine_;
  RowFunction divide_;
};

}  // namespace

Kernel make_kernel(const ir::Pool& op, const Site& site) {
  return Pooler(op, site);
}

Kernel make_kernel(const ir::BatchNorm& op, const Site& site) {
  return [epsilon = op.epsilon, in = site.prepare.read_all(site.node().operands),
          out = site.output()](Frame& frame) {
    const View& x = frame[in[0]];
    float* result = frame.allocate(out, x);
    const std::int64_t channels = in[1].width;
    const std::int64_t pixels = out.width / channels;
    frame.team.split(x.rows * channels, pixels, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t plane = begin; plane < end; ++plane) {
        const auto statistic = [&](size_t operand) {
          return frame[in[operand]].floats()[plane % channels];
        };
        const float scale = statistic(1) / std::sqrt(statistic(4) + epsilon);
        const float shift = statistic(2);
        const float mean = statistic(3);
        for (std::int64_t index = plane * pixels; index < (plane + 1) * pixels; ++index) {
          result[index] = ((x.floats()[index] - mean) * scale) + shift;
        }
      }
    });
  };
}

}  // namespace netc::backends::cpu
