// Transposing and broadcasting are one copy, with different strides.
#include <algorithm>
#include <span>
#include <vector>

#include "backends/cpu/kernels/kernels.h"

namespace netc::backends::cpu {
namespace {

// An axis of the result, and the step that it takes in the source.
struct Axis {
  std::int64_t extent;
  std::int64_t stride;
};

Shape strides_of(const Shape& shape) {
  Shape strides(shape.size());
  std::int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride *= shape[axis];
  }
  return strides;
}

// Drops axes of extent 1, and joins neighbours that the source also walks as one.
std::vector<Axis> simplified(const std::vector<Axis>& axes) {
  std::vector<Axis> fewer{{.extent = 1, .stride = 0}};
  for (const Axis& axis : axes) {
    if (axis.extent == 1) {
      continue;
    }
    if (fewer.back().extent == 1 || fewer.back().stride == axis.extent * axis.stride) {
      fewer.back() = {.extent = fewer.back().extent * axis.extent, .stride = axis.stride};
    } else {
      fewer.push_back(axis);
    }
  }
  return fewer;
}

// Tiles keep both the reads and the writes of a transpose within a few cache lines.
void copy_plane(const float* from, float* to, Axis rows, Axis columns) {
  constexpr std::int64_t tile = 16;
  for (std::int64_t top = 0; top < rows.extent; top += tile) {
    const std::int64_t bottom = std::min(top + tile, rows.extent);
    for (std::int64_t column = 0; column < columns.extent; ++column) {
      for (std::int64_t row = top; row < bottom; ++row) {
        to[(row * columns.extent) + column] = from[(row * rows.stride) + (column * columns.stride)];
      }
    }
  }
}

// Returns the end of what it wrote.
float* copy(const float* from, float* to, std::span<const Axis> axes) {
  if (axes.size() == 1) {
    for (std::int64_t index = 0; index < axes[0].extent; ++index) {
      *to++ = from[index * axes[0].stride];
    }
  } else if (axes.size() == 2 && axes[1].stride > 1) {
    copy_plane(from, to, axes[0], axes[1]);
    to += axes[0].extent * axes[1].extent;
  } else {
    for (std::int64_t index = 0; index < axes[0].extent; ++index) {
      to = copy(from + (index * axes[0].stride), to, axes.subspan(1));
    }
  }
  return to;
}

Kernel make_copy(const std::vector<Axis>& row_axes, const Site& site) {
  return [axes = simplified(row_axes), in = site.input(0), out = site.output()](Frame& frame) {
    const View& x = frame[in];
    float* result = frame.allocate(out, x);
    frame.team.split(x.rows, out.width, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t row = begin; row < end; ++row) {
        copy(x.floats() + (row * in.width), result + (row * out.width), axes);
      }
    });
  };
}

}  // namespace

Kernel make_kernel(const ir::Transpose& op, const Site& site) {
  const Shape& shape = site.operand(0)->type.shape;
  const Shape strides = strides_of(shape);
  std::vector<Axis> axes;
  axes.reserve(shape.size());
  for (const std::int64_t axis : op.axes) {
    axes.emplace_back(shape[static_cast<size_t>(axis)], strides[static_cast<size_t>(axis)]);
  }
  return make_copy(axes, site);
}

Kernel make_kernel(const ir::Broadcast& op, const Site& site) {
  Shape shape = site.operand(0)->type.shape;
  shape.insert(shape.begin(), op.shape.size() - shape.size(), 1);
  const Shape strides = strides_of(shape);
  std::vector<Axis> axes;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    axes.emplace_back(op.shape[axis], shape[axis] == 1 ? 0 : strides[axis]);
  }
  return make_copy(axes, site);
}

}  // namespace netc::backends::cpu
