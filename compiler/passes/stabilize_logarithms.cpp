// A probability can round to 0 where its logarithm is an ordinary number. So the logarithm is taken
// inside the softmax, and whatever only selected or moved the probabilities then moves logarithms.
#include <cmath>

#include "compiler/passes/passes.h"
#include "compiler/rewriter.h"

namespace netc::compiler {
namespace {

using ir::Value;
using ir::Values;

// The value whose elements `x` rearranges or selects from, if that is all that it does.
Value* moved_from(const Value* x) {
  if (x->node != nullptr && ir::is_any<ir::Pick, ir::Gather, ir::Slice, ir::Reshape>(x->node->op)) {
    return x->operand(0);
  }
  return ir::stacked_from(x);
}

// Null if `x` is no softmax.
Value* log_softmax_for(ir::Builder& ops, const Value* x) {
  if (const auto* softmax = x->defined_by<ir::Softmax>(); softmax != nullptr && !softmax->log) {
    return ops.add(ir::Softmax{.log = true}, x->node->operands);
  }
  const auto* softmax = x->defined_by<ir::SegmentSoftmax>();
  if (softmax != nullptr && !softmax->log) {
    return ops.add(ir::SegmentSoftmax{.log = true}, x->node->operands);
  }
  return nullptr;
}

// Does to `logarithm` what `move` does to its source.
Value* repeat_move(ir::Builder& ops, const Value* move, Value* logarithm) {
  if (move->node->body) {
    return ops.stack(logarithm);
  }
  ir::Op op = move->node->op;
  if (auto* gather = std::get_if<ir::Gather>(&op); gather != nullptr && gather->fill) {
    gather->fill = std::log(*gather->fill);
  }
  Values operands = move->node->operands;
  operands.front() = logarithm;
  return ops.add(op, operands);
}

Value* stable_logarithm(ir::Builder& ops, Value* x) {
  Values moves;
  while (Value* source = moved_from(x)) {
    moves.push_back(x);
    x = source;
  }
  Value* logarithm = log_softmax_for(ops, x);
  for (auto move = moves.rbegin(); logarithm != nullptr && move != moves.rend(); ++move) {
    logarithm = repeat_move(ops, *move, logarithm);
  }
  return logarithm;
}

}  // namespace

ir::Graph stabilize_logarithms(const ir::Graph& graph) {
  return rewrite(graph, [](ir::Builder& ops, const ir::Node& node, const Values& operands) {
    const auto* unary = node.as<ir::Unary>();
    const bool logarithm = unary != nullptr && unary->kind == ir::UnaryKind::log;
    return logarithm ? stable_logarithm(ops, operands[0]) : nullptr;
  });
}

}  // namespace netc::compiler
