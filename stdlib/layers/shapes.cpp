#include "netc/layers/shapes.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "ir/define_layer.h"
#include "stdlib/layers/common.h"

namespace netc {
namespace {

using ir::BinaryKind;
using ir::Value;

Shape completed(const ir::Emitter& e, const Reshape& layer, std::int64_t size) {
  Shape shape = *layer.shape;
  const auto open = std::ranges::find(shape, -1);
  if (open != shape.end()) {
    *open = 1;
  }
  std::ranges::for_each(shape, [&](std::int64_t extent) { e.at_least(1, extent, "shape"); });
  if (open != shape.end()) {
    *open = size / element_count(shape);
  }
  if (element_count(shape) != size) {
    ir::fail_at("shape", "reshape cannot make {} of {} floats: {}", to_string(*layer.shape), size,
                e.describe(layer.input));
  }
  return shape;
}

// Each at most once.
Shape axes_of(const Type& type, const Shape& given, std::string_view argument) {
  Shape axes;
  for (const std::int64_t written : given) {
    const auto axis = static_cast<std::int64_t>(layers::axis_of(type, written, argument));
    if (std::ranges::contains(axes, axis)) {
      ir::fail_at(argument, "'{}' has the axis {} twice", argument, axis);
    }
    axes.push_back(axis);
  }
  return axes;
}

Value* reduce(const ir::Emitter& e, const Reduce& layer, BinaryKind kind) {
  Value* x = e.floats(layer.input);
  const Shape axes = axes_of(x->type, layer.axis, "axis");
  const auto is_reduced = [&](std::int64_t axis) {
    return axes.empty() || std::ranges::contains(axes, axis);
  };
  Shape kept;
  const std::int64_t rank = std::ssize(x->type.shape);
  for (std::int64_t axis = 0, begin = 0; axis < rank; ++axis) {
    if (!is_reduced(axis)) {
      kept.push_back(x->type.shape[static_cast<size_t>(axis)]);
      begin = axis + 1;
    } else if (axis + 1 == rank || !is_reduced(axis + 1)) {
      x = e.ops().add(ir::Reduce{.kind = kind, .begin = begin, .end = axis + 1}, {x});
    }
  }
  return layer.keep_dims ? x : e.ops().reshape(x, kept.empty() ? Shape{1} : kept);
}

}  // namespace

NETC_FAMILY("Shapes and reductions");

NETC_LAYER(reshape, Reshape,
           "The same elements of each row, in another shape. One extent may be -1.",
           "[...] → shape") {
  Value* x = e.floats(layer.input);
  return e.ops().reshape(x, completed(e, layer, x->type.size()));
}

NETC_LAYER(transpose, Transpose,
           "Axis i of each row is the input's axes[i]. By default the axes are reversed.",
           "[A, B, ...] → [..., B, A]") {
  Value* x = e.floats(layer.input);
  Shape axes = axes_of(x->type, layer.axes, "axes");
  if (axes.empty()) {
    axes.resize(x->type.shape.size());
    std::ranges::iota(axes | std::views::reverse, 0);
  }
  if (axes.size() != x->type.shape.size()) {
    ir::fail_at("axes", "'axes' of transpose must list every axis, but has {}, and {}", axes.size(),
                e.describe(layer.input));
  }
  return e.ops().transpose(x, axes);
}

NETC_LAYER(reduce_sum, Reduce, "The sum along the given axes of each row, by default all.",
           "[...] → without those axes, or with keep_dims, 1 for each; at least [1]") {
  return reduce(e, layer, BinaryKind::add);
}

NETC_LAYER(reduce_max, Reduce, "The maximum along the given axes of each row, by default all.",
           "[...] → without those axes, or with keep_dims, 1 for each; at least [1]") {
  return reduce(e, layer, BinaryKind::max);
}

NETC_LAYER(reduce_min, Reduce, "The minimum along the given axes of each row, by default all.",
           "[...] → without those axes, or with keep_dims, 1 for each; at least [1]") {
  return reduce(e, layer, BinaryKind::min);
}

NETC_LAYER(reduce_mean, Reduce, "The mean along the given axes of each row, by default all.",
           "[...] → without those axes, or with keep_dims, 1 for each; at least [1]") {
  Value* sum = reduce(e, layer, BinaryKind::add);
  const std::int64_t count = e.value(layer.input)->type.size() / sum->type.size();
  return e.ops().divide(sum, e.ops().literal(static_cast<float>(count)));
}

NETC_LAYER(repeat, Repeat, "act(a b a b ...), or with as_row_vector=false, act(a a ... b b ...).",
           "[D] → [num_repeats * D]") {
  ir::Builder& ops = e.ops();
  Value* x = e.floats(layer.input);
  const std::int64_t width = x->type.size();
  const std::int64_t count = e.at_least(1, *layer.num_repeats, "num_repeats");
  Value* repeated = layer.as_row_vector
                        ? ops.add(ir::Broadcast{{count, width}}, {ops.flatten(x)})
                        : ops.add(ir::Broadcast{{width, count}}, {ops.reshape(x, {width, 1})});
  return e.activate(layer.act, ops.flatten(repeated));
}

NETC_LAYER(resize, Resize,
           "All the floats of the batch, cut into rows of `size`. It spans the batch.",
           "[D] → batch<[size]>") {
  Value* x = e.floats(layer.input);
  while (!x->type.per_batch || x->type.depth() > 0) {
    x = e.ops().add(ir::WholeBatch{}, {x});
  }
  return e.ops().add(ir::Recut{.shape = {e.at_least(1, *layer.size, "size")}}, {x});
}

NETC_LAYER(trans, Trans,
           "The matrix of all N rows of the batch, transposed. It spans the batch. For other "
           "layers to read it as rows, give N as `size`.",
           "[D] → D sequences of N single floats, or D rows of batch<[size]>") {
  const std::optional<std::int64_t> size =
      layer.size.transform([&](std::int64_t given) { return e.at_least(1, given, "size"); });
  return e.ops().add(ir::TransposeBatch{size}, {e.floats(layer.input)});
}

NETC_LAYER(whole_batch, WholeBatch,
           "What all samples hold, one after another, as one value of the batch. `numbered` starts "
           "each row with the number of its sample.",
           "[D] or sequence<[D]> → batch<[D]>; nested<[D]> → batch<sequence<[D]>>") {
  ir::Builder& ops = e.ops();
  if (!layer.numbered) {
    return ops.add(ir::WholeBatch{}, {e.value(layer.input)});
  }
  Value* x = ops.flatten(e.floats(layer.input));
  if (x->type.depth() == 0) {
    x = ops.add(ir::Recut{.shape = x->type.shape, .deeper = true}, {ops.per_sample(x)});
  }
  Value* number = ops.add(ir::ToFloat{}, {ops.add(ir::Owners{Level::sample}, {x})});
  return ops.add(ir::WholeBatch{}, {ops.concat({number, x})});
}

}  // namespace netc
