// [a b] W = a W_a + b W_b. The sum costs a little, and lets a part be hoisted or folded.
#include <algorithm>
#include <vector>

#include "compiler/passes/passes.h"
#include "compiler/rewriter.h"

namespace netc::compiler {
namespace {

using ir::Value;
using ir::Values;

// By value id: whether the value depends on a memory of its own loop.
std::vector<bool> find_recurrent(const ir::Graph& graph) {
  std::vector<bool> recurrent(graph.value_count);
  ir::for_each_node(*graph.root, [&](const ir::Node& loop) {
    if (!loop.body) {
      return;
    }
    const ir::ScanView scan(loop);
    for (size_t state = 0; state < scan.state_count(); ++state) {
      recurrent[scan.state(state)->id] = true;
    }
    for (const auto& node : scan.body().nodes) {
      const bool reads = std::ranges::any_of(ir::reads_of(*node), [&](const Value* read) {
        return read->region == &scan.body() && recurrent[read->id];
      });
      for (const auto& result : node->results) {
        recurrent[result->id] = reads;
      }
    }
  });
  return recurrent;
}

// Joins the parts that gain nothing from standing alone to their like neighbours.
Values regroup(ir::Builder& ops, const Values& parts, const std::vector<bool>& movable) {
  Values groups;
  Values run;
  for (size_t index = 0; index < parts.size(); ++index) {
    run.push_back(parts[index]);
    if (index + 1 == parts.size() || movable[index] || movable[index + 1]) {
      groups.push_back(ops.concat(run));
      run.clear();
    }
  }
  return groups;
}

Value* sum_of_products(ir::Builder& ops, const Values& parts, const Values& matmul) {
  const ir::Transpose flip{{1, 0}};
  Value* by_input = ops.add(flip, {matmul[1]});
  Value* bias = matmul.size() > 2 ? matmul[2] : nullptr;
  Value* sum = nullptr;
  std::int64_t begin = 0;
  for (Value* part : parts) {
    const std::int64_t end = begin + part->type.size();
    Value* weight = ops.add(flip, {ops.slice(by_input, begin, end)});
    sum = sum == nullptr ? ops.matmul(part, weight, bias) : ops.plus(sum, ops.matmul(part, weight));
    begin = end;
  }
  return sum;
}

}  // namespace

ir::Graph split_matmuls(const ir::Graph& graph) {
  const std::vector<bool> recurrent = find_recurrent(graph);
  return rewrite(
      graph, [&](ir::Builder& ops, const ir::Node& node, const Values& operands) -> Value* {
        if (node.as<ir::Matmul>() == nullptr || node.result()->region->depth == 0 ||
            node.operands[0]->defined_by<ir::Concat>() == nullptr ||
            operands[0]->type.shape.size() != 1) {
          return nullptr;
        }
        // An attention sum depends on a memory, but its table can be multiplied beforehand.
        std::vector<bool> movable;
        for (const Value* part : node.operands[0]->node->operands) {
          movable.push_back(!recurrent[part->id] ||
                            part->defined_by<ir::SegmentReduce>() != nullptr);
        }
        if (!std::ranges::contains(movable, true)) {
          return nullptr;
        }
        return sum_of_products(ops, regroup(ops, operands[0]->node->operands, movable), operands);
      });
}

}  // namespace netc::compiler
