#include "netc/layers/arithmetic.h"

#include "ir/define_layer.h"
#include "stdlib/layers/common.h"
#include "stdlib/layers/geometry.h"

namespace netc {
namespace {

using ir::BinaryKind;
using ir::Value;

Value* side(const ir::Emitter& e, const Operand& operand, std::string_view argument) {
  return operand.number ? layers::number(e, *operand.number, argument)
                        : e.floats(operand.layer, argument);
}

Value* combine(ir::Builder& ops, BinaryKind kind, Value* a, Value* b) {
  Value* left = layers::match_level(ops, a, b);
  return ops.binary(kind, left, layers::match_level(ops, b, a));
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

// The number of neighbouring elements that share a slope.
std::int64_t slope_span(const ir::Emitter& e, const Prelu& layer, const Type& type) {
  if (!layer.channel_shared) {
    if (layer.num_channels) {
      ir::fail_at("num_channels", "'num_channels' of prelu needs channel_shared=false");
    }
    if (type.size() % e.at_least(1, layer.partial_sum, "partial_sum") != 0) {
      ir::fail_at("partial_sum", "partial_sum is {}, but must divide the input: {}",
                  layer.partial_sum, e.describe(layer.input));
    }
    return layer.partial_sum;
  }
  if (layer.partial_sum != 1) {
    ir::fail_at("partial_sum", "prelu takes partial_sum or channel_shared, not both");
  }
  const std::int64_t channel =
      layers::channel_size(e, layer.input, layer.num_channels.value_or(type.shape[0]));
  return *layer.channel_shared ? type.size() : channel;
}

}  // namespace

NETC_FAMILY("Arithmetic");

NETC_LAYER(add, Arithmetic, "a + b",
           "Shapes broadcast as in NumPy, and a row is repeated over a sequence") {
  return arithmetic(e, BinaryKind::add, layer);
}

NETC_LAYER(sub, Arithmetic, "a - b",
           "Shapes broadcast as in NumPy, and a row is repeated over a sequence") {
  return arithmetic(e, BinaryKind::sub, layer);
}

NETC_LAYER(mul, Arithmetic, "a * b",
           "Shapes broadcast as in NumPy, and a row is repeated over a sequence") {
  return arithmetic(e, BinaryKind::mul, layer);
}

NETC_LAYER(div, Arithmetic, "a / b",
           "Shapes broadcast as in NumPy, and a row is repeated over a sequence") {
  return arithmetic(e, BinaryKind::div, layer);
}

NETC_LAYER(scaling, Weighted, "weight * input", "[...], weight [1] → the input's") {
  Value* x = e.floats(layer.input);
  return combine(e.ops(), BinaryKind::mul, x, layers::sized(e, layer.weight, 1, "weight"));
}

NETC_LAYER(power, Weighted, "input ^ weight", "[...], weight [1] → the input's") {
  Value* x = e.floats(layer.input);
  return combine(e.ops(), BinaryKind::pow, x, layers::sized(e, layer.weight, 1, "weight"));
}

NETC_LAYER(interpolation, Interpolation, "weight * input[0] + (1 - weight) * input[1]",
           "[...], [...], weight [1] → the inputs'") {
  if (layer.input.size() != 2) {
    ir::fail_at("input", "interpolation needs two inputs, but got {}", layer.input.size());
  }
  ir::Builder& ops = e.ops();
  Value* b = layers::partner(e, layer.input[0], layer.input[1], "input");
  Value* weight = layers::sized(e, layer.weight, 1, "weight");
  Value* first = combine(ops, BinaryKind::mul, e.floats(layer.input[0]), weight);
  return ops.plus(first, combine(ops, BinaryKind::mul, b, ops.minus(ops.literal(1), weight)));
}

NETC_LAYER(slope_intercept, SlopeIntercept, "slope * x + intercept", "[...] → the same") {
  Value* scaled = e.ops().times(e.floats(layer.input), layers::number(e, layer.slope, "slope"));
  return e.ops().plus(scaled, layers::number(e, layer.intercept, "intercept"));
}

NETC_LAYER(clip, Clip, "x, clamped to [min, max].", "[...] → the same") {
  if (*layer.min >= *layer.max) {
    ir::fail_at("min", "'min' of clip must be below 'max', but they are {} and {}", *layer.min,
                *layer.max);
  }
  Value* raised =
      e.ops().binary(BinaryKind::max, e.floats(layer.input), layers::number(e, *layer.min, "min"));
  return e.ops().binary(BinaryKind::min, raised, layers::number(e, *layer.max, "max"));
}

NETC_LAYER(scale_shift, ScaleShift, "weight * x + bias", "[...] → the same; weight [1], bias [1]") {
  Value* x = e.floats(layer.input);
  Value* scaled = e.ops().times(x, e.weight({1}, layer.param_attr));
  Value* bias = e.bias({1}, layer.bias_attr);
  return bias == nullptr ? scaled : e.ops().plus(scaled, bias);
}

NETC_LAYER(prelu, Prelu,
           "x[i] where it is positive, and otherwise x[i] * weight[i // partial_sum]. "
           "channel_shared=true gives one slope, and false one for each channel.",
           "[D] → [D]; weight [D / partial_sum]") {
  ir::Builder& ops = e.ops();
  Value* x = e.floats(layer.input);
  const std::int64_t span = slope_span(e, layer, x->type);
  const std::int64_t count = x->type.size() / span;
  Value* slopes = e.parameter("weight", {count}, {.mean = 0.25}, layer.param_attr);
  Value* y =
      ops.binary(BinaryKind::leak, ops.reshape(x, {count, span}), ops.reshape(slopes, {count, 1}));
  return ops.reshape(y, x->type.shape);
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
