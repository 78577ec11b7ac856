#include <algorithm>
#include <functional>
#include <numeric>
#include <ranges>
#include <span>
#include <utility>

#include "ir/ops/rules.h"

namespace netc::ir {
namespace {

Type weight_type(Shape shape) {
  return with_shape({.level = Level::shared}, std::move(shape));
}

// Whether `extents` are all 1, or all those of `result`.
bool is_all_or_none(std::span<const std::int64_t> extents, std::span<const std::int64_t> result) {
  return std::ranges::equal(extents, result) ||
         std::ranges::all_of(extents, [](std::int64_t extent) { return extent == 1; });
}

Shape larger_extents(const Shape& a, const Shape& b) {
  if (a.size() != b.size()) {
    return element_count(a) >= element_count(b) ? a : b;
  }
  Shape shape = a;
  std::ranges::transform(a, b, shape.begin(), std::ranges::max);
  return shape;
}

}  // namespace

Shape strides_of(const Shape& shape) {
  Shape strides(shape.size());
  std::exclusive_scan(shape.rbegin(), shape.rend(), strides.rbegin(), std::int64_t{1},
                      std::multiplies{});
  return strides;
}

std::optional<size_t> broadcast_split(const Shape& a, const Shape& b) {
  if (a.size() != b.size()) {
    return element_count(a) == 1 || element_count(b) == 1 ? std::optional(0UZ) : std::nullopt;
  }
  const Shape result = larger_extents(a, b);
  for (size_t split = 0; split == 0 || split < result.size(); ++split) {
    const auto fits = [&](std::span<const std::int64_t> extents) {
      return is_all_or_none(extents.first(split), std::span(result).first(split)) &&
             is_all_or_none(extents.subspan(split), std::span(result).subspan(split));
    };
    if (fits(a) && fits(b)) {
      return split;
    }
  }
  return std::nullopt;
}

Type rule(const Input& op, const Operands& /*in*/) {
  return op.type;
}

Type rule(const Parameter& op, const Operands& /*in*/) {
  return weight_type(op.shape);
}

Type rule(const Literal& op, const Operands& /*in*/) {
  return weight_type(op.shape);
}

Type rule(const Constant& op, const Operands& /*in*/) {
  return weight_type(op.shape);
}

Type rule(const Unary& /*op*/, const Operands& in) {
  return in.floats(0);
}

Type rule(const Binary& /*op*/, const Operands& in) {
  const Shape& a = in.floats(0).shape;
  const Shape& b = in.floats(1).shape;
  in.require(broadcast_split(a, b).has_value(), "shapes that broadcast in two runs of axes");
  return with_shape({.level = in.level()}, larger_extents(a, b));
}

Type rule(const ToFloat& /*op*/, const Operands& in) {
  return {.shape = {1}, .level = in.ids(0).level};
}

Type rule(const ToId& op, const Operands& in) {
  in.require(in.any(0).size() == 1 && !is_sparse(in.any(0).element), "an index or one float");
  return {.element = Element::i32, .level = in.any(0).level, .range = op.range};
}

Type rule(const Reshape& op, const Operands& in) {
  in.require(in.floats(0).size() == element_count(op.shape), "a shape of equal size");
  return with_shape(in.any(0), op.shape);
}

Type rule(const Slice& op, const Operands& in) {
  Shape shape = in.floats(0).shape;
  in.require(!shape.empty() && 0 <= op.begin && op.begin < op.end && op.end <= shape[0],
             "a range inside the first axis");
  shape[0] = op.end - op.begin;
  return with_shape(in.any(0), shape);
}

Type rule(const Concat& /*op*/, const Operands& in) {
  Shape shape = in.floats(0).shape;
  in.require(!shape.empty(), "an axis");
  for (size_t index = 1; index < in.count(); ++index) {
    const Shape& part = in.floats(index).shape;
    in.require(!part.empty() &&
                   std::ranges::equal(part | std::views::drop(1), shape | std::views::drop(1)),
               "shapes that differ in the first axis only");
    shape[0] += part[0];
  }
  return with_shape({.level = in.level()}, shape);
}

Type rule(const Dot& /*op*/, const Operands& in) {
  in.require(in.floats(0).size() == in.floats(1).size(), "equal sizes");
  return {.shape = {1}, .level = in.level()};
}

Type rule(const ArgMax& /*op*/, const Operands& in) {
  in.require(in.any(0).level != Level::shared, "a value for each sample");
  return {.element = Element::i32, .level = in.any(0).level, .range = in.floats(0).size()};
}

Type rule(const Pick& /*op*/, const Operands& in) {
  const Shape& shape = in.floats(0).shape;
  in.require(!shape.empty(), "an axis");
  in.ids(1);
  return {.shape = shape.size() == 1 ? Shape{1} : Shape(shape.begin() + 1, shape.end()),
          .level = in.level()};
}

Type rule(const Softmax& op, const Operands& in) {
  in.require(0 <= op.first_axis && op.first_axis <= std::ssize(in.any(0).shape), "that axis");
  return in.floats(0);
}

Type rule(const Reduce& op, const Operands& in) {
  Shape shape = in.floats(0).shape;
  in.require(0 <= op.begin && op.begin < op.end && op.end <= std::ssize(shape), "those axes");
  std::fill(shape.begin() + op.begin, shape.begin() + op.end, 1);
  return with_shape(in.any(0), shape);
}

Type rule(const LayerNorm& /*op*/, const Operands& in) {
  in.weight(1, in.any(0).shape);
  in.weight(2, in.any(0).shape);
  return in.floats(0);
}

Type rule(const Gather& /*op*/, const Operands& in) {
  Type row = with_level(in.any(0), in.ids(1).level);
  if (in.any(0).level == Level::shared) {
    in.require(!row.shape.empty(), "a table with an axis");
    row.shape.erase(row.shape.begin());
  }
  return row;
}

Type rule(const GatherDot& /*op*/, const Operands& in) {
  in.require(!in.any(0).shape.empty(), "a table with an axis");
  in.weight(0, {in.any(0).shape[0], in.floats(2).size()});
  return with_level(in.floats(1), in.level());
}

Type rule(const Draw& /*op*/, const Operands& in) {
  in.floats(0);
  return with_level(in.floats(1), in.level());
}

Type rule(const Matmul& /*op*/, const Operands& in) {
  Shape shape = in.floats(0).shape;
  in.require(!shape.empty() && in.any(1).shape.size() == 2, "a vector and a matrix");
  const std::int64_t out = in.any(1).shape[0];
  in.weight(1, {out, shape.back()});
  if (in.count() > 2) {
    in.weight(2, {out});
  }
  shape.back() = out;
  return with_shape(in.any(0), shape);
}

Type rule(const BatchMatmul& op, const Operands& in) {
  const Shape& a = in.floats(0).shape;
  const Shape& b = in.floats(1).shape;
  in.require(a.size() == 3 && b.size() == 3 && a[0] == b[0] && a[2] == b[op.transposed ? 2 : 1],
             "two stacks of matrices that fit");
  return with_shape({.level = in.level()}, {a[0], a[1], b[op.transposed ? 1 : 2]});
}

Type rule(const SparseMatmul& /*op*/, const Operands& in) {
  in.require(in.any(1).shape.size() == 2, "a matrix");
  const std::int64_t out = in.any(1).shape[1];
  in.weight(1, {in.sparse(0).range, out});
  return {.shape = {out}, .level = in.any(0).level};
}

Type rule(const ToDense& /*op*/, const Operands& in) {
  return {.shape = {in.sparse(0).range}, .level = in.any(0).level};
}

Type rule(const Strided& op, const Operands& in) {
  in.require(element_count(op.shape) > 0 && op.shape.size() == op.strides.size(),
             "a stride an axis");
  std::int64_t lowest = op.offset;
  std::int64_t highest = op.offset;
  for (const auto [extent, stride] : std::views::zip(op.shape, op.strides)) {
    (stride < 0 ? lowest : highest) += (extent - 1) * stride;
  }
  in.require(lowest >= 0 && highest < in.floats(0).size(), "a view inside the row");
  return with_shape(in.any(0), op.shape);
}

Type rule(const Pad& op, const Operands& in) {
  Shape shape = in.floats(0).shape;
  in.require(!shape.empty() && op.before.size() == shape.size() && op.after.size() == shape.size(),
             "padding for each axis");
  for (auto [extent, before, after] : std::views::zip(shape, op.before, op.after)) {
    in.require(before >= 0 && after >= 0, "padding that is not negative");
    extent += before + after;
  }
  return with_shape(in.any(0), shape);
}

Type rule(const Transpose& op, const Operands& in) {
  const Shape& from = in.floats(0).shape;
  in.require(std::ranges::is_permutation(op.axes, std::views::iota(0Z, std::ssize(from))),
             "a permutation of the axes");
  Shape shape;
  for (const std::int64_t axis : op.axes) {
    shape.push_back(from[static_cast<size_t>(axis)]);
  }
  return with_shape(in.any(0), shape);
}

Type rule(const Broadcast& op, const Operands& in) {
  const Shape& from = in.floats(0).shape;
  in.require(from.size() <= op.shape.size(), "no more axes than the result has");
  for (const auto [given, wanted] :
       std::views::zip(from | std::views::reverse, op.shape | std::views::reverse)) {
    in.require(given == wanted || given == 1, "extents that are 1 or those of the result");
  }
  return with_shape(in.any(0), op.shape);
}

}  // namespace netc::ir
