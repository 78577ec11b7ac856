// Where no memory depends on y = f(h), the loop outputs h, and f runs afterwards on all rows.
#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include "compiler/passes/passes.h"
#include "compiler/rewriter.h"

namespace netc::compiler {
namespace {

using ir::Node;
using ir::Value;
using ir::Values;

// Work on a step's sequences stays inside: over all steps it would take quadratic memory.
bool can_sink(const Node& node) {
  if (!ir::maps_rows(node.op) || node.result()->type.level != Level::sample) {
    return false;
  }
  return !ir::is_table(node.op, 0) || node.operands[0]->region != node.result()->region;
}

// The values that the loop must compute itself.
std::unordered_set<const Value*> find_staying(const ir::ScanView& scan) {
  std::unordered_set<const Value*> staying(scan.next_states().begin(), scan.next_states().end());
  for (const auto& node : scan.body().nodes | std::views::reverse) {
    if (!can_sink(*node) || staying.contains(node->result())) {
      std::ranges::copy(ir::reads_of(*node), std::inserter(staying, staying.end()));
    }
  }
  return staying;
}

class Sinker final : public Rewriter {
 public:
  using Rewriter::Rewriter;

 protected:
  void copy_scan(const Node& node) override {
    Rewriter::copy_scan(node);
    const ir::ScanView scan(node);
    if (scan.op().search) {
      return;
    }
    const std::unordered_set<const Value*> staying = find_staying(scan);
    for (const auto& inner : scan.body().nodes) {
      if (reads_step_input(*inner)) {
        sunk_[inner->result()] = copy_of(inner->operands[0]);
      } else if (can_sink(*inner) && !staying.contains(inner->result())) {
        sunk_[inner->result()] = add_after(*inner);
      }
    }
    for (size_t output = 0; output < scan.outputs().size(); ++output) {
      copy_of(scan.stacked(output)) = over_all_steps(scan.outputs()[output]);
    }
  }

 private:
  // Over all steps, such a gather is simply its table.
  static bool reads_step_input(const Node& node) {
    if (node.as<ir::Gather>() == nullptr || node.operands[0]->is_shared()) {
      return false;
    }
    const Value* index = node.operands[1];
    return index->node == nullptr && index != index->region->samples();
  }

  Value* add_after(const Node& node) {
    Values operands;
    for (const Value* operand : node.operands) {
      const bool inside = operand->region == node.result()->region;
      operands.push_back(inside ? over_all_steps(operand) : copy_of(operand));
    }
    ops().set_layer(node.layer);
    return ops().add(node.op, operands);
  }

  Value* over_all_steps(const Value* inner) {
    const auto found = sunk_.find(inner);
    return found != sunk_.end() ? found->second : ops().stack(copy_of(inner));
  }

  std::unordered_map<const Value*, Value*> sunk_;
};

}  // namespace

ir::Graph sink(const ir::Graph& graph) {
  return Sinker(graph).run();
}

}  // namespace netc::compiler
