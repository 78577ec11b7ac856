#include "backends/cpu/kernels/row_instruction.h"

#include <utility>

#include "backends/cpu/kernels/id_functions.h"
#include "ir/overloaded.h"
#include "netc/error.h"

namespace netc::backends::cpu {
namespace {

using ir::Node;
using ir::Value;

std::int64_t elements_from(const Shape& shape, std::int64_t axis) {
  return element_count(Shape(shape.begin() + axis, shape.end()));
}

std::int64_t split_of(const Node& binary) {
  return static_cast<std::int64_t>(
      ir::broadcast_split(binary.operands[0]->type.shape, binary.operands[1]->type.shape).value());
}

Instruction softmax(const ir::Softmax& op, const Shape& shape) {
  const std::int64_t width = elements_from(shape, op.first_axis);
  return {.function = op.log ? row_functions().log_softmax : row_functions().softmax,
          .out = {.part_stride = width},
          .in = {{{.part_stride = width}}},
          .width = width,
          .parts = element_count(shape) / width};
}

Instruction reduce(const ir::Reduce& op, const Shape& shape) {
  const std::int64_t part = elements_from(shape, op.begin);
  const std::int64_t width = elements_from(shape, op.end);
  return {.function = row_functions().reduce(op.kind),
          .out = {.part_stride = width},
          .in = {{{.part_stride = part}}},
          .width = width,
          .parts = element_count(shape) / part,
          .count = part / width};
}

// Each side has all the parts of the result or one, and each of its parts all the elements or
// one.
Instruction binary_in_parts(const ir::Binary& op, const Node& node, std::int64_t split) {
  const std::int64_t width = elements_from(node.result()->type.shape, split);
  Instruction instruction{
      .out = {.part_stride = width}, .width = width, .parts = node.result()->type.size() / width};
  Scalar side = Scalar::neither;
  for (const size_t index : {0UZ, 1UZ}) {
    const Type& type = node.operands[index]->type;
    const std::int64_t own_width = elements_from(type.shape, split);
    instruction.in[index].part_stride = type.size() > own_width ? own_width : 0;
    if (own_width < width) {
      side = index == 0 ? Scalar::left : Scalar::right;
    }
  }
  instruction.function = row_functions().binary(op.kind, side);
  return instruction;
}

Instruction gather(const ir::Gather& op, const Node& node) {
  const Value* table = node.operands[0];
  return {.function = op.fill ? gather_rows<true> : gather_rows<false>,
          .width = node.result()->type.size(),
          .scalar = op.fill.value_or(0),
          .limit = table->is_shared() ? table->type.shape[0] : 0,
          .limited_by_table = !table->is_shared()};
}

}  // namespace

bool Selector::is_single(const Value* operand, const Value* result) const {
  return width_of(operand) < width_of(result) ||
         (operand->is_shared() && operand->type.size() == 1);
}

Selection Selector::copy(Value* value) const {
  return {.instruction = {.function = row_functions().copy, .width = width_of(value)},
          .operands = {value},
          .single = std::array<bool, 3>{}};
}

Selection Selector::element_wise(RowFunction function, const Node& node) const {
  return {.instruction = {.function = function, .width = width_of(node.result())},
          .operands = node.operands,
          .single = std::array<bool, 3>{}};
}

Selection Selector::binary(const ir::Binary& op, const Node& node) const {
  if (const std::int64_t split = split_of(node); split > 0) {
    return {.instruction = binary_in_parts(op, node, split), .operands = node.operands};
  }
  Scalar side = is_single(node.operands[0], node.result()) ? Scalar::left : Scalar::neither;
  side = is_single(node.operands[1], node.result()) ? Scalar::right : side;
  Selection selection = element_wise(row_functions().binary(op.kind, side), node);
  selection.single = {side == Scalar::left, side == Scalar::right, false};
  return selection;
}

std::optional<Selection> Selector::multiply_add(const Value* product, Value* c) const {
  Value* a = product->operand(0);
  Value* b = product->operand(1);

  if (is_single(a, product)) {
    std::swap(a, b);
  }
  if (split_of(*product->node) > 0 || is_single(a, product)) {
    return std::nullopt;
  }
  const std::array single{false, is_single(b, product), is_single(c, product)};
  return Selection{.instruction = {.function = row_functions().multiply_add(single[1], single[2]),
                                   .width = width_of(product)},
                   .operands = {a, b, c},
                   .single = single};
}

std::optional<Selection> Selector::select_together(const Node& sum, const Value* term) const {
  if (term->type != sum.result()->type || split_of(sum) > 0) {
    return std::nullopt;
  }
  Value* other = sum.operands[sum.operands[0] == term ? 1 : 0];
  if (const auto* op = term->defined_by<ir::Binary>();
      op != nullptr && op->kind == ir::BinaryKind::mul) {
    return multiply_add(term, other);
  }
  const auto* op = term->defined_by<ir::Gather>();
  if (op == nullptr || op->fill.value_or(0) != 0 || other->type.size() != term->type.size()) {
    return std::nullopt;
  }
  Selection both = select(*term->node);
  both.instruction.function = op->fill ? gather_and_add<true> : gather_and_add<false>;
  both.operands.push_back(other);
  return both;
}

Selection Selector::select(const Node& node) const {
  if (const auto* unary = node.as<ir::Unary>()) {
    return element_wise(row_functions().unary(unary->kind), node);
  }
  if (const auto* op = node.as<ir::Binary>()) {
    return binary(*op, node);
  }
  if (node.as<ir::ToFloat>() != nullptr) {
    return element_wise(row_functions().id_to_float, node);
  }
  if (node.as<ir::ToId>() != nullptr && node.operands[0]->type.element == Element::f32) {
    return element_wise(row_functions().float_to_id, node);
  }
  return {.instruction = whole_row(node),
          .operands = node.operands,
          .reads_table = ir::is_table(node.op, 0)};
}

Instruction Selector::whole_row(const Node& node) const {
  const Value* x = node.operands[0];
  const std::int64_t results = width_of(node.result());
  const auto plain = [&](RowFunction function, float scalar = 0) {
    return Instruction{.function = function, .width = width_of(x), .scalar = scalar};
  };
  return std::visit(
      ir::Overloaded{
          [&](const ir::Gather& op) { return gather(op, node); },
          [&](const ir::Dot&) { return plain(row_functions().dot); },
          [&](const ir::Softmax& op) { return softmax(op, x->type.shape); },
          [&](const ir::Reduce& op) { return reduce(op, x->type.shape); },
          [&](const ir::LayerNorm& op) { return plain(row_functions().layer_norm, op.epsilon); },
          [&](const ir::ArgMax&) { return plain(row_functions().argmax); },
          [&](const ir::Pick&) {
            return Instruction{.function = pick, .width = results, .limit = x->type.shape[0]};
          },
          [&](const ir::GatherDot&) {
            return Instruction{.function = gather_dot,
                               .width = width_of(node.operands[2]),
                               .count = results,
                               .limit = x->type.shape[0]};
          },
          [&](const ir::Draw& op) {
            return Instruction{.function = op.cumulative ? draw<true> : draw<false>,
                               .width = width_of(x),
                               .count = results};
          },
          [&](const ir::ToId& op) {
            return Instruction{.function = checked_id, .width = 1, .limit = op.range};
          },
          [](const auto&) -> Instruction { throw InternalError("this op is not row-wise"); },
      },
      node.op);
}

}  // namespace netc::backends::cpu
