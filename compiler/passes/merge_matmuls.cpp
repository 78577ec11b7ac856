// x A and x B become slices of x [A B]: one pass over x, and one meeting of the threads.
#include <unordered_map>
#include <vector>

#include "compiler/passes/passes.h"
#include "compiler/rewriter.h"

namespace netc::compiler {
namespace {

using ir::Node;
using ir::Value;
using ir::Values;

// By value id: whether something reads the value that would need a slice to be copied out.
std::vector<bool> find_read_whole(const ir::Graph& graph) {
  std::vector<bool> read_whole(graph.value_count);
  for (const Value* result : graph.root->results) {
    read_whole[result->id] = true;
  }
  ir::for_each_node(*graph.root, [&](const Node& node) {
    for (size_t index = 0; index < node.operands.size(); ++index) {
      if (!ir::is_row_wise(node.op) || ir::is_table(node.op, index)) {
        read_whole[node.operands[index]->id] = true;
      }
    }
  });
  return read_whole;
}

class MatmulMerger final : public Rewriter {
 public:
  explicit MatmulMerger(const ir::Graph& graph) : Rewriter(graph) {
    const std::vector<bool> read_whole = find_read_whole(graph);
    ir::for_each_node(*graph.root, [&](const Node& node) {
      if (node.as<ir::Matmul>() == nullptr) {
        return;
      }
      // Copying a step's few rows is cheap, but copying a whole batch would undo the gain.
      const Value* result = node.result();
      const bool pays = result->region->depth > 0 || !read_whole[result->id];
      if (pays && !result->is_shared() && result->type.shape.size() == 1) {
        siblings_[node.operands[0]].push_back(&node);
      }
    });
  }

 protected:
  Value* replace(const Node& node, const Values& operands) override {
    if (node.as<ir::Matmul>() == nullptr) {
      return nullptr;
    }
    const std::vector<const Node*>& siblings = siblings_[node.operands[0]];
    if (siblings.size() > 1 && siblings.front() == &node) {
      merge(siblings, operands[0]);
    }
    return copy_of(node.result());
  }

 private:
  void merge(const std::vector<const Node*>& siblings, Value* x) {
    Values weights;
    Values biases;
    for (const Node* sibling : siblings) {
      weights.push_back(copy_of(sibling->operands[1]));
      biases.push_back(sibling->operands.size() > 2
                           ? copy_of(sibling->operands[2])
                           : ops().literal(0, sibling->result()->type.shape));
    }
    Value* weight = ops().concat(weights);
    Value* merged = ops().matmul(x, weight, ops().concat(biases));
    std::int64_t begin = 0;
    for (const Node* sibling : siblings) {
      const std::int64_t end = begin + sibling->result()->type.size();
      ops().set_layer(sibling->layer);
      copy_of(sibling->result()) = ops().slice(merged, begin, end);
      begin = end;
    }
  }

  std::unordered_map<const Value*, std::vector<const Node*>> siblings_;
};

}  // namespace

ir::Graph merge_matmuls(const ir::Graph& graph) {
  return MatmulMerger(graph).run();
}

}  // namespace netc::compiler
