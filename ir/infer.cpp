// The type rule of each op.
#include <algorithm>
#include <ranges>
#include <span>
#include <string_view>
#include <utility>

#include "ir/messages.h"
#include "ir/ops.h"
#include "ir/scan.h"

namespace netc::ir {
namespace {

// The operands of one op, with the checks that the rules share.
class Operands {
 public:
  Operands(std::string_view op, std::span<const Type> types) : op_(op), types_(types) {}

  size_t count() const { return types_.size(); }

  void require(bool condition, std::string_view wanted) const {
    if (!condition) {
      fail("{} needs {}, but got {}", op_, wanted,
           join(types_ | std::views::transform([](const Type& type) { return to_string(type); })));
    }
  }

  const Type& any(size_t index) const {
    require(index < count(), "more operands");
    return types_[index];
  }

  const Type& floats(size_t index) const {
    require(any(index).element == Element::f32, "floats");
    return any(index);
  }

  const Type& ids(size_t index) const {
    require(any(index).element == Element::i32 && any(index).shape.empty(), "ids");
    return any(index);
  }

  const Type& sequence(size_t index) const {
    require(any(index).depth() > 0, "a sequence");
    return any(index);
  }

  void weight(size_t index, const Shape& shape) const {
    if (any(index) != Type{.shape = shape, .level = Level::shared}) {
      require(false, "a weight of shape " + to_string(shape));
    }
  }

  // The one level of the operands that have rows.
  Level level() const {
    const Level highest = std::ranges::max(types_, {}, &Type::level).level;
    for (const Type& type : types_) {
      require(type.level == highest || type.level == Level::shared, "operands of one level");
    }
    return highest;
  }

  // A sequence, and a level that its rows can be grouped to.
  const Type& grouped(size_t index, Level level) const {
    require(level != Level::shared && level < sequence(index).level, "a deeper sequence");
    return any(index);
  }

 private:
  std::string_view op_;
  std::span<const Type> types_;
};

Type with_shape(Type type, Shape shape) {
  element_count(shape);
  type.shape = std::move(shape);
  return type;
}

Type with_level(Type type, Level level) {
  type.level = level;
  return type;
}

Type weight_type(Shape shape) {
  return with_shape({.level = Level::shared}, std::move(shape));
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
  const Type& a = in.floats(0);
  const Type& b = in.floats(1);
  in.require(a.shape == b.shape || a.size() == 1 || b.size() == 1, "equal shapes");
  return {.shape = a.size() >= b.size() ? a.shape : b.shape, .level = in.level()};
}

Type rule(const ToFloat& /*op*/, const Operands& in) {
  return {.shape = {1}, .level = in.ids(0).level};
}

Type rule(const ToId& op, const Operands& in) {
  return {.element = Element::i32, .level = in.ids(0).level, .range = op.range};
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
  in.floats(0);
  in.ids(1);
  return {.shape = {1}, .level = in.level()};
}

Type rule(const Softmax& /*op*/, const Operands& in) {
  return in.floats(0);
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

// An image's shape with the channels first, and back.
Shape planar(const Operands& in, bool channels_last) {
  const Shape& shape = in.floats(0).shape;
  in.require(shape.size() == 3, "an image");
  return channels_last ? Shape{shape[2], shape[0], shape[1]} : shape;
}

Type image_type(const Operands& in, const Shape& shape, bool channels_last) {
  return with_shape(in.any(0), channels_last ? Shape{shape[1], shape[2], shape[0]} : shape);
}

// How far a window can move along a padded axis.
std::int64_t travel(std::int64_t extent, std::int64_t padding, std::int64_t window) {
  if (window > extent + (2 * padding)) {
    fail("the window spans {} pixels, but the image has only {} with its padding", window,
         extent + (2 * padding));
  }
  return extent + (2 * padding) - window;
}

Type rule(const Conv& op, const Operands& in) {
  Shape shape = planar(in, op.channels_last);
  const Shape& filter = in.any(1).shape;
  in.require(filter.size() == 4 && shape[0] % op.groups == 0 && filter[0] % op.groups == 0,
             "channels and filters that its groups divide");
  in.weight(1, {filter[0], shape[0] / op.groups, filter[2], filter[3]});
  shape[0] = filter[0];
  for (const size_t axis : {0UZ, 1UZ}) {
    const std::int64_t window = ((filter[axis + 2] - 1) * op.dilation.at(axis)) + 1;
    shape[axis + 1] =
        (travel(shape[axis + 1], op.padding.at(axis), window) / op.stride.at(axis)) + 1;
  }
  Type result = image_type(in, shape, op.channels_last);
  if (in.count() > 2) {
    in.weight(2, {filter[0]});
  }
  in.require(in.count() < 4 || in.any(3) == result, "an addend of the result's type");
  return result;
}

Type rule(const Pool& op, const Operands& in) {
  Shape shape = planar(in, op.channels_last);
  for (const size_t axis : {0UZ, 1UZ}) {
    const std::int64_t stride = op.stride.at(axis);
    // Rounding up lets the last window hang over the end, even where it is the only one.
    const std::int64_t overhang = op.ceil_mode ? stride - 1 : 0;
    shape[axis + 1] =
        (travel(shape[axis + 1] + overhang, op.padding.at(axis), op.window.at(axis)) / stride) + 1;
  }
  return image_type(in, shape, op.channels_last);
}

Type rule(const BatchNorm& /*op*/, const Operands& in) {
  in.require(!in.any(0).shape.empty(), "an axis");
  for (const size_t index : {1UZ, 2UZ, 3UZ, 4UZ}) {
    in.weight(index, {in.any(0).shape[0]});
  }
  return in.floats(0);
}

Type rule(const RepeatId& op, const Operands& in) {
  in.require(in.any(0).level != Level::shared, "a value with rows");
  if (op.id < 0 || (op.range != 0 && op.id >= op.range)) {
    fail("the id {} is not from 0 to {}", op.id, op.range - 1);
  }
  return {.element = Element::i32, .level = in.any(0).level, .range = op.range};
}

Type rule(const Owners& op, const Operands& in) {
  in.grouped(0, op.level);
  in.require(in.count() == 1 || in.sequence(1).level == op.level, "a source of the given level");
  return index_type(in.any(0).level);
}

Type rule(const Ends& op, const Operands& in) {
  in.grouped(0, op.level);
  return index_type(op.level);
}

Type rule(const Neighbours& /*op*/, const Operands& in) {
  return index_type(in.sequence(0).level);
}

Type rule(const Windows& op, const Operands& in) {
  in.require(in.any(0).level == Level::sequence && op.stride > 0, "a plain sequence and a stride");
  return index_type(Level::nested);
}

Type rule(const SampleRows& /*op*/, const Operands& in) {
  in.require(in.ids(1).level == Level::sample, "an index for each sample");
  return index_type(in.sequence(0).level);
}

Type rule(const SegmentReduce& op, const Operands& in) {
  in.grouped(0, op.level);
  return with_level(in.floats(0), op.level);
}

Type rule(const SegmentSoftmax& /*op*/, const Operands& in) {
  in.require(in.sequence(0).size() == 1, "one float a step");
  return in.floats(0);
}

Type rule(const WeightedSum& /*op*/, const Operands& in) {
  in.floats(0);
  in.require(in.floats(2).size() == 1 && in.sequence(2).level == in.any(1).level,
             "one weight for each index");
  return with_level(rule(Gather{}, in), outer_level(in.any(1).level));
}

Type rule(const Premultiply& /*op*/, const Operands& in) {
  const Type& table = in.sequence(0);
  return infer(Matmul{}, {table, in.any(1)});
}

Type rule(const ProjectedSum& /*op*/, const Operands& in) {
  const Type product = infer(Matmul{}, {rule(WeightedSum{}, in), in.any(3)});
  in.require(in.floats(4).shape == product.shape, "the table's product with the weight");
  return product;
}

Type rule(const Scan& /*op*/, const Operands& /*in*/) {
  throw InternalError("the types of a scan come from its body");
}

}  // namespace

Type infer(const Op& op, const std::vector<Type>& operands) {
  return std::visit([&](const auto& kind) { return rule(kind, Operands(kind.name, operands)); },
                    op);
}

}  // namespace netc::ir
