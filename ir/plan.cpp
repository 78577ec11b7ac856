#include "ir/plan.h"

namespace netc::ir {

std::vector<Input> Plan::inputs() const {
  std::vector<Input> found;
  for (const auto& node : graph.root->nodes) {
    if (const auto* input = node->as<Input>()) {
      found.push_back(*input);
    }
  }
  return found;
}

}  // namespace netc::ir
