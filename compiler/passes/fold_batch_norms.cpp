#include <vector>

#include "compiler/passes/passes.h"
#include "compiler/rewriter.h"

namespace netc::compiler {
namespace {

using ir::Value;
using ir::Values;

// x * scale + shift, by channel.
struct Affine {
  Value* scale;
  Value* shift;
};

Affine affine_of(ir::Builder& ops, const ir::BatchNorm& norm, const Values& operands) {
  Value* variance = ops.plus(operands[4], ops.literal(norm.epsilon));
  Value* scale = ops.divide(operands[1], ops.unary(ir::UnaryKind::sqrt, variance));
  return {.scale = scale, .shift = ops.minus(operands[2], ops.times(operands[3], scale))};
}

// Whether `x` is (input, weight, optional bias), with the channels along the weight's first axis.
bool is_plain_product(const Value* x) {
  if (const auto* conv = x->defined_by<ir::Conv>()) {
    return !conv->relu && !conv->channels_last && !conv->transposed && x->operand(1)->is_shared() &&
           x->node->operands.size() <= 3;
  }
  return x->defined_by<ir::Matmul>() != nullptr && x->type.shape.size() == 1;
}

Value* fold_into(ir::Builder& ops, const ir::Node& product, const Affine& affine) {
  Value* weight = product.operands[1];
  Shape by_output(weight->type.shape.size(), 1);
  by_output.front() = weight->type.shape.front();
  Value* bias = affine.shift;
  if (product.operands.size() > 2) {
    bias = ops.plus(bias, ops.times(product.operands[2], affine.scale));
  }
  weight = ops.times(weight, ops.reshape(affine.scale, by_output));
  return ops.add(product.op, {product.operands[0], weight, bias});
}

// Whether `x` stems from a convolution through ops that will stay channels-last.
bool follows_convolution(const Value* x) {
  constexpr int farthest = 8;
  for (int step = 0; step < farthest && x->node != nullptr &&
                     ir::is_any<ir::Unary, ir::Binary, ir::Pool>(x->node->op);
       ++step) {
    x = x->operand(0);
  }
  return x->defined_by<ir::Conv>() != nullptr;
}

// Between convolutions, the norm is a 1 x 1 convolution of each channel, which keeps their layout.
Value* apply(ir::Builder& ops, Value* x, const Affine& affine) {
  const Shape& shape = x->type.shape;
  if (shape.size() != 3 || !follows_convolution(x)) {
    Shape by_channel(shape.size(), 1);
    by_channel.front() = shape.front();
    Value* scaled = ops.times(x, ops.reshape(affine.scale, by_channel));
    return ops.plus(scaled, ops.reshape(affine.shift, by_channel));
  }
  const ir::Conv conv{.stride = {1, 1}, .padding = {0, 0}, .dilation = {1, 1}, .groups = shape[0]};
  return ops.add(conv, {x, ops.reshape(affine.scale, {shape[0], 1, 1, 1}), affine.shift});
}

}  // namespace

ir::Graph fold_batch_norms(const ir::Graph& graph) {
  const std::vector<int> uses = ir::count_uses(graph);
  return rewrite(graph,
                 [&](ir::Builder& ops, const ir::Node& node, const Values& operands) -> Value* {
                   const auto* norm = node.as<ir::BatchNorm>();
                   if (norm == nullptr) {
                     return nullptr;
                   }
                   const Affine affine = affine_of(ops, *norm, operands);
                   if (uses[node.operands[0]->id] == 1 && is_plain_product(operands[0])) {
                     return fold_into(ops, *operands[0]->node, affine);
                   }
                   return apply(ops, operands[0], affine);
                 });
}

}  // namespace netc::compiler
