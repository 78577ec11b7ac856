#include "netc/layers/activations.h"

#include <string>
#include <utility>

#include "ir/emitter.h"
#include "ir/messages.h"
#include "ir/registry.h"

namespace netc {
namespace {

using ir::BinaryKind;
using ir::UnaryKind;
using ir::Value;

bool define_activation(std::string name, std::string summary, BuiltinActivation::Function* function,
                       Value* (*activate)(ir::Builder&, Value*)) {
  return ir::register_definition({
      .name = std::move(name),
      .role = ir::Role::activation,
      .summary = std::move(summary),
      .fields = {{.name = "input", .required = true}},
      .emit =
          [activate](ir::Emitter& e, const Call& call) {
            return ir::Values{activate(e.ops(), e.floats(std::get<Layer>(*call.find("input"))))};
          },
      .activation = function,
      .activate = activate,
  });
}

}  // namespace

// NOLINTNEXTLINE(*-macro-usage)
#define NETC_ACTIVATION(name, summary)                                                     \
  Layer name(const Layer& input, Caller where) {                                           \
    return add_layer({.type = #name, .arguments = {{"input", input}}}, where).front();     \
  }                                                                                        \
  static Value* emit_##name(ir::Builder&, Value*);                                         \
  static const bool name##_defined = define_activation(#name, summary, name, emit_##name); \
  static Value* emit_##name([[maybe_unused]] ir::Builder& ops, Value* x)

NETC_ACTIVATION(linear, "x") {
  return x;
}

NETC_ACTIVATION(identity, "x") {
  return x;
}

NETC_ACTIVATION(sigmoid, "1 / (1 + exp(-x))") {
  return ops.unary(UnaryKind::sigmoid, x);
}

NETC_ACTIVATION(tanh, "The hyperbolic tangent.") {
  return ops.unary(UnaryKind::tanh, x);
}

NETC_ACTIVATION(stanh, "1.7159 * tanh(2x / 3)") {
  Value* squashed = ops.unary(UnaryKind::tanh, ops.times(x, ops.literal(2.0F / 3)));
  return ops.times(squashed, ops.literal(1.7159F));
}

NETC_ACTIVATION(relu, "max(x, 0)") {
  return ops.unary(UnaryKind::relu, x);
}

NETC_ACTIVATION(brelu, "x, clamped to [0, 24].") {
  return ops.binary(BinaryKind::min, ops.unary(UnaryKind::relu, x), ops.literal(24));
}

NETC_ACTIVATION(softrelu, "log(1 + exp(x))") {
  return ops.unary(UnaryKind::softplus, x);
}

NETC_ACTIVATION(softsign, "x / (1 + abs(x))") {
  return ops.divide(x, ops.plus(ops.unary(UnaryKind::abs, x), ops.literal(1)));
}

NETC_ACTIVATION(softmax, "The softmax over each row.") {
  return ops.add(ir::Softmax{}, {x});
}

NETC_ACTIVATION(sequence_softmax, "The softmax over each innermost sequence of single floats.") {
  if (x->type.depth() == 0 || x->type.size() != 1) {
    ir::fail("sequence_softmax needs a sequence of size 1, but got {}", to_string(x->type));
  }
  return ops.add(ir::SegmentSoftmax{}, {x});
}

NETC_ACTIVATION(exp, "The exponential.") {
  return ops.unary(UnaryKind::exp, x);
}

NETC_ACTIVATION(log, "The natural logarithm. That of a softmax is computed stably.") {
  return ops.unary(UnaryKind::log, x);
}

NETC_ACTIVATION(abs, "The absolute value.") {
  return ops.unary(UnaryKind::abs, x);
}

NETC_ACTIVATION(square, "x * x") {
  return ops.times(x, x);
}

NETC_ACTIVATION(sqrt, "The square root.") {
  return ops.unary(UnaryKind::sqrt, x);
}

NETC_ACTIVATION(reciprocal, "1 / x") {
  return ops.divide(ops.literal(1), x);
}

}  // namespace netc
