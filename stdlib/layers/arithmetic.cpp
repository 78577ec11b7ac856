#include "netc/layers/arithmetic.h"

#include <array>
#include <cmath>
#include <format>
#include <limits>

#include "ir/define_layer.h"
#include "stdlib/layers/common.h"

namespace netc {
namespace {

using ir::BinaryKind;
using ir::Value;

Value* side(const ir::Emitter& e, const Operand& operand, std::string_view argument) {
  if (!operand.number) {
    return e.floats(operand.layer, argument);
  }
  if (std::abs(*operand.number) > std::numeric_limits<float>::max()) {
    ir::fail_at(argument, "{} is too large for a float32", *operand.number);
  }
  return e.ops().literal(static_cast<float>(*operand.number));
}

// A shared value needs no expanding: row-wise ops apply it to every row.
Value* combine(ir::Builder& ops, BinaryKind kind, Value* a, Value* b) {
  const auto match = [&](Value* x, Value* other) {
    return !x->is_shared() && x->type.level < other->type.level ? ops.expand(x, other) : x;
  };
  Value* left = match(a, b);
  return ops.binary(kind, left, match(b, a));
}

Value* arithmetic(const ir::Emitter& e, BinaryKind kind, const Arithmetic& layer) {
  Value* a = side(e, layer.a, "a");
  Value* b = side(e, layer.b, "b");
  if (!ir::common_shape(a->type, b->type)) {
    ir::fail("{} needs shapes that are equal, or 1 where they differ, but {} and {}", e.type(),
             e.describe(layer.a.layer), e.describe(layer.b.layer));
  }
  return combine(e.ops(), kind, a, b);
}

}  // namespace

NETC_LAYER(add, Arithmetic, "a + b") {
  return arithmetic(e, BinaryKind::add, layer);
}

NETC_LAYER(sub, Arithmetic, "a - b") {
  return arithmetic(e, BinaryKind::sub, layer);
}

NETC_LAYER(mul, Arithmetic, "a * b") {
  return arithmetic(e, BinaryKind::mul, layer);
}

NETC_LAYER(div, Arithmetic, "a / b") {
  return arithmetic(e, BinaryKind::div, layer);
}

NETC_LAYER(scaling, Scaling, "Each row of `input`, times the one float in that row of `weight`.") {
  Value* x = e.floats(layer.input);
  Value* weight = e.floats(layer.weight, "weight");
  if (weight->type.size() != 1) {
    ir::fail_at("weight", "'weight' of scaling must have size 1, but {}", e.describe(layer.weight));
  }
  return combine(e.ops(), BinaryKind::mul, x, weight);
}

NETC_LAYER(dot_prod, DotProd, "The inner product of each pair of rows.") {
  Value* a = e.floats(layer.input1, "input1");
  Value* b = e.floats(layer.input2, "input2");
  layers::check_one_level(e, std::array{layer.input1, layer.input2}, "input2");
  if (a->type.size() != b->type.size()) {
    ir::fail_at("input2", "the inputs of dot_prod must have one size, but {} and {}",
                e.describe(layer.input1), e.describe(layer.input2));
  }
  return e.ops().add(ir::Dot{}, {a, b});
}

Layer operator+(const Operand& a, const Operand& b) {
  return add({.a = a, .b = b}, a.where);
}

Layer operator-(const Operand& a, const Operand& b) {
  return sub({.a = a, .b = b}, a.where);
}

Layer operator*(const Operand& a, const Operand& b) {
  return mul({.a = a, .b = b}, a.where);
}

Layer operator/(const Operand& a, const Operand& b) {
  return div({.a = a, .b = b}, a.where);
}

Layer operator-(const Operand& a) {
  return mul({.a = a, .b = -1.0}, a.where);
}

}  // namespace netc
