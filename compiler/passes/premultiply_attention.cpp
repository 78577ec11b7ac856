// (sum of a_i x_i) W = sum of a_i (x_i W), and x W is the same at every step and for every beam.
#include <vector>

#include "compiler/passes/passes.h"
#include "compiler/rewriter.h"

namespace netc::compiler {
namespace {

using ir::Value;
using ir::Values;

bool sums_static_sequence(const Value* sum) {
  return sum->defined_by<ir::WeightedSum>() != nullptr && sum->type.shape.size() == 1 &&
         sum->operand(1)->defined_by<ir::SampleRows>() != nullptr;
}

}  // namespace

ir::Graph premultiply_attention(const ir::Graph& graph) {
  const std::vector<int> uses = ir::count_uses(graph);
  return rewrite(graph,
                 [&](ir::Builder& ops, const ir::Node& node, const Values& operands) -> Value* {
                   if (node.as<ir::Matmul>() == nullptr || uses[node.operands[0]->id] != 1 ||
                       !sums_static_sequence(operands[0])) {
                     return nullptr;
                   }
                   Values sum = operands[0]->node->operands;
                   const ir::ScanView loop(*operands[0]->region->scan);
                   Values table_and_weight{sum[0], operands[1]};
                   if (!loop.op().search) {
                     table_and_weight.push_back(loop.sequences().front());
                   }
                   sum.push_back(operands[1]);
                   sum.push_back(ops.add(ir::Premultiply{loop.op().search}, table_and_weight));
                   Value* product = ops.add(ir::ProjectedSum{}, sum);
                   return operands.size() > 2 ? ops.plus(product, operands[2]) : product;
                 });
}

}  // namespace netc::compiler
