// Pooling. oneDNN refuses Paddle's windows that lie wholly in the padding, so it is written here.
#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/simd/row_functions.h"
#include "ir/messages.h"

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

struct Span {
  std::int64_t first;
  std::int64_t count;
};

// The part of [begin, end) that lies in [0, extent).
Span clipped(std::int64_t begin, std::int64_t end, std::int64_t extent) {
  const std::int64_t first = std::clamp<std::int64_t>(begin, 0, extent);
  return {.first = first, .count = std::clamp(end, first, extent) - first};
}

// Keeps a NaN on either side.
float greater(float a, float b) {
  return std::isnan(b) ? b : std::max(a, b);
}

// Windows are folded in two steps: their lines, all across the image, and then their columns.
class Pooler {
 public:
  Pooler(const ir::Pool& op, const Site& site)
      : op_(op),
        from_(site.operand(0)->type.shape, op.channels_last),
        to_(site.node().result()->type.shape, op.channels_last),
        in_(site.input(0)),
        out_(site.output()),
        reduce_(row_functions().reduce(is_max() ? ir::BinaryKind::max : ir::BinaryKind::add)),
        divide_(row_functions().binary(ir::BinaryKind::div, Scalar::right)) {
    for (std::int64_t column = 0; column < to_.width; ++column) {
      columns_.push_back(window(column, 1, from_.width));
    }
  }

  void operator()(Frame& frame) const {
    const View& x = frame[in_];
    float* result = frame.allocate(out_, x);
    const std::int64_t line_size = from_.width * from_.channels;
    const std::int64_t cycles =
        (line_size * op_.window[0] / 8) + (to_.width * op_.window[1] * (2 + (to_.channels / 8)));
    frame.team.for_each(x.rows * to_.count * to_.height, cycles, [&](std::int64_t line) {
      const float* plane = x.floats() + (line / to_.height * from_.height * line_size);
      const Span rows = window(line % to_.height, 0, from_.height);
      float* out = result + (line * to_.width * to_.channels);
      if (op_.kind == ir::PoolKind::argmax) {
        std::ranges::transform(columns_, out,
                               [&](Span columns) { return position(plane, rows, columns); });
      } else if (rows.count == 0) {
        std::fill_n(out, to_.width * to_.channels, 0.0F);
      } else if (keeps_columns()) {
        fold(plane + (rows.first * line_size), rows.count, line_size, area(rows.count, 1), out);
      } else {
        static thread_local Buffer buffer;
        float* folded = buffer.reserve(line_size);
        reduce_({.out = {folded},
                 .in = {{{plane + (rows.first * line_size)}}},
                 .width = line_size,
                 .count = rows.count});
        to_.channels == 1 ? fold_pixels(folded, rows.count, out)
                          : fold_channels(folded, rows.count, out);
      }
    });
  }

 private:
  bool is_max() const { return op_.kind == ir::PoolKind::max; }

  bool keeps_columns() const {
    return op_.window[1] == 1 && op_.stride[1] == 1 && op_.padding[1] == 0;
  }

  // Folds `count` runs of `width` floats into one.
  void fold(const float* runs, std::int64_t count, std::int64_t width, float divisor,
            float* out) const {
    reduce_({.out = {out}, .in = {{{runs}}}, .width = width, .count = count});
    if (!is_max()) {
      divide_({.out = {out}, .in = {{{out}, {&divisor}}}, .width = width});
    }
  }

  Span window(std::int64_t position, size_t axis, std::int64_t extent) const {
    const std::int64_t start = (position * op_.stride[axis]) - op_.padding[axis];
    return clipped(start, start + op_.window[axis], extent);
  }

  float area(std::int64_t rows, std::int64_t columns) const {
    const bool real = op_.kind == ir::PoolKind::mean;
    return static_cast<float>(real ? std::max<std::int64_t>(rows * columns, 1)
                                   : op_.window[0] * op_.window[1]);
  }

  void fold_pixels(const float* line, std::int64_t rows, float* out) const {
    for (const auto [first, count] : columns_) {
      float value = count > 0 ? line[first] : 0;
      for (std::int64_t column = first + 1; column < first + count; ++column) {
        value = is_max() ? greater(value, line[column]) : value + line[column];
      }
      *out++ = is_max() ? value : value / area(rows, count);
    }
  }

  void fold_channels(const float* line, std::int64_t rows, float* out) const {
    const std::int64_t channels = from_.channels;
    for (const auto [first, count] : columns_) {
      if (count == 0) {
        std::fill_n(out, channels, 0.0F);
      } else {
        fold(line + (first * channels), count, channels, area(rows, count), out);
      }
      out += channels;
    }
  }

  float position(const float* plane, Span rows, Span columns) const {
    std::int64_t best = -1;
    for (std::int64_t row = rows.first; row < rows.first + rows.count; ++row) {
      const std::int64_t first = (row * from_.width) + columns.first;
      for (std::int64_t pixel = first; pixel < first + columns.count; ++pixel) {
        best = best == -1 || !(plane[pixel] <= plane[best]) ? pixel : best;
      }
    }
    return static_cast<float>(best);
  }

  ir::Pool op_;
  Planes from_;
  Planes to_;
  Port in_;
  Port out_;
  RowFunction reduce_;
  RowFunction divide_;
  std::vector<Span> columns_;
};

class RoiPooler {
 public:
  RoiPooler(ir::RoiPool op, const Site& site)
      : op_(std::move(op)),
        image_(site.operand(0)->type.shape, false),
        in_(site.inputs()),
        out_(site.output()) {}

  void operator()(Frame& frame) const {
    const View& images = frame[in_[0]];
    const View& boxes = frame[in_[1]];
    float* result = frame.allocate(out_, boxes);
    frame.team.for_each(boxes.rows, in_[0].width / 4, [&](std::int64_t row) {
      const float* box = boxes.floats() + (row * in_[1].width);
      const std::int64_t image =
          op_.numbered ? image_number(*box++, images.rows) : boxes.sample_of(row);
      pool(images.floats() + (image * in_[0].width), box, result + (row * out_.width));
    });
  }

 private:
  static std::int64_t image_number(float number, std::int64_t images) {
    if (number != std::floor(number) || number < 0 || number >= static_cast<float>(images)) {
      ir::fail("a region is in image {}, but the batch has the images 0 to {}", number, images - 1);
    }
    return static_cast<std::int64_t>(number);
  }

  // In float32, as Paddle and Caffe round, since a bin's edge can depend on it.
  std::vector<Span> bins(float low, float high, std::int64_t count, std::int64_t extent) const {
    const float first = std::round(low * op_.scale);
    const float last = std::round(high * op_.scale);
    if (!(std::abs(first) + std::abs(last) < static_cast<float>(max_elements))) {
      ir::fail("a region from {} to {} is in no image", low, high);
    }
    const float step = std::max(last - first + 1, 1.0F) / static_cast<float>(count);
    std::vector<Span> spans;
    for (std::int64_t bin = 0; bin < count; ++bin) {
      const float begin = first + std::floor(static_cast<float>(bin) * step);
      const float end = first + std::ceil(static_cast<float>(bin + 1) * step);
      spans.push_back(
          clipped(static_cast<std::int64_t>(begin), static_cast<std::int64_t>(end), extent));
    }
    return spans;
  }

  void pool(const float* image, const float* box, float* out) const {
    const std::vector<Span> row_bins = bins(box[1], box[3], op_.bins[0], image_.height);
    const std::vector<Span> column_bins = bins(box[0], box[2], op_.bins[1], image_.width);
    for (std::int64_t channel = 0; channel < image_.count; ++channel) {
      const float* plane = image + (channel * image_.height * image_.width);
      for (const Span rows : row_bins) {
        out = std::ranges::transform(column_bins, out, [&](Span columns) {
                return max_of(plane, rows, columns);
              }).out;
      }
    }
  }

  float max_of(const float* plane, Span rows, Span columns) const {
    float max = rows.count * columns.count > 0 ? -INFINITY : 0;
    for (std::int64_t row = rows.first; row < rows.first + rows.count; ++row) {
      for (std::int64_t column = columns.first; column < columns.first + columns.count; ++column) {
        max = greater(max, plane[(row * image_.width) + column]);
      }
    }
    return max;
  }

  ir::RoiPool op_;
  Planes image_;
  std::vector<Port> in_;
  Port out_;
};

}  // namespace

Kernel make_kernel(const ir::Pool& op, const Site& site) {
  return Pooler(op, site);
}

Kernel make_kernel(const ir::RoiPool& op, const Site& site) {
  return RoiPooler(op, site);
}

Kernel make_kernel(const ir::Unpool& op, const Site& site) {
  return [channels = site.operand(0)->type.shape[0], area = element_count(op.extent),
          in = site.inputs(), out = site.output()](Frame& frame) {
    const View& x = frame[in[0]];
    check_same_layout(x, frame[in[1]]);
    float* result = frame.allocate(out, x);
    const std::int64_t pixels = in[0].width / channels;
    frame.team.for_each(x.rows * channels, pixels + (area / 8), [&](std::int64_t plane) {
      float* target = result + (plane * area);
      std::fill_n(target, area, 0.0F);
      for (std::int64_t pixel = plane * pixels; pixel < (plane + 1) * pixels; ++pixel) {
        const auto position = static_cast<std::int64_t>(frame[in[1]].floats()[pixel]);
        if (position >= area) {
          ir::fail("a maximum came from pixel {}, but the upsampled image has only {}", position,
                   area);
        }
        if (position >= 0) {
          target[position] = x.floats()[pixel];
        }
      }
    });
  };
}

}  // namespace netc::backends::cpu
