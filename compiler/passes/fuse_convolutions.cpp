#include <vector>

#include "compiler/passes/passes.h"
#include "compiler/rewriter.h"

namespace netc::compiler {
namespace {

using ir::Value;
using ir::Values;

Value* with_relu(ir::Builder& ops, const ir::Node& conv) {
  ir::Conv op = std::get<ir::Conv>(conv.op);
  op.relu = true;
  return ops.add(op, conv.operands);
}

Value* with_addend(ir::Builder& ops, const ir::Node& conv, Value* addend) {
  Values operands = conv.operands;
  if (operands.size() > 3 || addend->type != conv.result()->type) {
    return nullptr;
  }
  if (operands.size() == 2) {
    operands.push_back(ops.literal(0, {addend->type.shape[0]}));
  }
  operands.push_back(addend);
  return ops.add(conv.op, operands);
}

Value* absorb(ir::Builder& ops, const ir::Node& reader, const Values& operands, size_t conv_at) {
  const ir::Node& conv = *operands[conv_at]->node;
  if (const auto* unary = reader.as<ir::Unary>();
      unary != nullptr && unary->kind == ir::UnaryKind::relu) {
    return with_relu(ops, conv);
  }
  const auto* binary = reader.as<ir::Binary>();
  if (binary != nullptr && binary->kind == ir::BinaryKind::add) {
    return with_addend(ops, conv, operands[1 - conv_at]);
  }
  return nullptr;
}

}  // namespace

ir::Graph fuse_convolutions(const ir::Graph& graph) {
  const std::vector<int> uses = ir::count_uses(graph);
  return rewrite(graph, [&](ir::Builder& ops, const ir::Node& node, const Values& operands) {
    Value* fused = nullptr;
    for (size_t index = 0; fused == nullptr && index < operands.size(); ++index) {
      const auto* conv = operands[index]->defined_by<ir::Conv>();
      if (conv != nullptr && !conv->relu && uses[node.operands[index]->id] == 1) {
        fused = absorb(ops, node, operands, index);
      }
    }
    return fused;
  });
}

}  // namespace netc::compiler
