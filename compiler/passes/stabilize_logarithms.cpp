// A probability can round to 0 where its logarithm is an ordinary number. So the logarithm is taken
// inside the softmax, and whatever only selected or moved the probabilities then moves logarithms.
#include <cmath>
#include <optional>
#include <unordered_map>

#include "compiler/passes/passes.h"
#include "compiler/rewriter.h"

namespace netc::compiler {
namespace {

using ir::Value;
using ir::Values;

// Whether the op only rearranges or selects from the elements of its first operand.
bool is_move(const ir::Op& op) {
  return ir::is_any<ir::Pick, ir::Gather, ir::Slice, ir::Reshape, ir::Transpose, ir::Recut>(op);
}

// Empty unless the op is a plain softmax.
std::optional<ir::Op> logarithmic(ir::Op op) {
  if (auto* softmax = std::get_if<ir::Softmax>(&op); softmax != nullptr && !softmax->log) {
    softmax->log = true;
    return op;
  }
  if (auto* softmax = std::get_if<ir::SegmentSoftmax>(&op); softmax != nullptr && !softmax->log) {
    softmax->log = true;
    return op;
  }
  return std::nullopt;
}

// Each softmax, and each move of one, gets a twin on logarithms right beside it, where that is in
// scope for whatever follows. The dead-code pass removes those that nothing reads.
class Stabilizer final : public Rewriter {
 public:
  using Rewriter::Rewriter;

 protected:
  Value* replace(const ir::Node& node, const Values& operands) override {
    const auto* unary = node.as<ir::Unary>();
    if (unary != nullptr && unary->kind == ir::UnaryKind::log) {
      return twin_of(operands[0]);
    }
    Value* copy = ops().add(node.op, operands);
    if (const std::optional<ir::Op> op = logarithmic(node.op)) {
      twins_[copy] = ops().add(*op, operands);
    } else if (is_move(node.op) && twin_of(operands[0]) != nullptr) {
      twins_[copy] = move_twin(node.op, operands);
    }
    return copy;
  }

 private:
  // Null if there is none.
  Value* twin_of(const Value* x) {
    if (const Value* inner = ir::stacked_from(x)) {
      Value* twin = twin_of(inner);
      return twin != nullptr ? ops().stack(twin) : nullptr;
    }
    const auto found = twins_.find(x);
    return found != twins_.end() ? found->second : nullptr;
  }

  Value* move_twin(ir::Op op, Values operands) {
    if (auto* gather = std::get_if<ir::Gather>(&op); gather != nullptr && gather->fill) {
      gather->fill = std::log(*gather->fill);
    }
    operands[0] = twin_of(operands[0]);
    return ops().add(op, operands);
  }

  std::unordered_map<const Value*, Value*> twins_;
};

}  // namespace

ir::Graph stabilize_logarithms(const ir::Graph& graph) {
  return Stabilizer(graph).run();
}

}  // namespace netc::compiler
