#include <algorithm>
#include <array>
#include <ranges>
#include <vector>

#include "compiler/passes/passes.h"
#include "compiler/rewriter.h"

namespace netc::compiler {
namespace {

using ir::Value;
using ir::Values;

struct Match {
  ir::Builder* ops;
  const ir::Node* node;
  Values operands;
  bool sole_reader;  // Nothing else reads the node's first operand.
};

bool is_binary(const ir::Node* node, ir::BinaryKind kind) {
  return node != nullptr && node->as<ir::Binary>() != nullptr &&
         node->as<ir::Binary>()->kind == kind;
}

// A product with one output, such as an attention score, is row-wise and can be fused.
Value* narrow_matmul_to_dot(const Match& match) {
  const Values& in = match.operands;
  if (match.node->as<ir::Matmul>() == nullptr || match.node->result()->type.shape != Shape{1}) {
    return nullptr;
  }
  Value* dot = match.ops->add(ir::Dot{}, {in[0], in[1]});
  return in.size() > 2 ? match.ops->plus(dot, in[2]) : dot;
}

// Element-wise code takes many rows in one vector, where a dot product takes them one by one.
Value* narrow_dot_to_product(const Match& match) {
  const Values& in = match.operands;
  if (match.node->as<ir::Dot>() == nullptr || in[0]->type.size() != 1) {
    return nullptr;
  }
  return match.ops->flatten(match.ops->times(in[0], in[1]));
}

Value* sum_to_bias(const Match& match) {
  const Values& in = match.operands;
  if (!is_binary(match.node, ir::BinaryKind::add) || !match.sole_reader ||
      in[0]->defined_by<ir::Matmul>() == nullptr || in[0]->node->operands.size() > 2 ||
      !in[1]->is_shared() || in[1]->type.shape != in[0]->type.shape ||
      in[1]->type.shape.size() != 1) {
    return nullptr;
  }
  return match.ops->matmul(in[0]->operand(0), in[0]->operand(1), in[1]);
}

// The sum of scaled rows never needs the scaled rows, nor a copy of a static input.
Value* scaled_pooling_to_weighted_sum(const Match& match) {
  const auto* reduce = match.node->as<ir::SegmentReduce>();
  if (reduce == nullptr || reduce->kind != ir::Reduction::sum || !match.sole_reader ||
      match.operands.size() > 1) {
    return nullptr;
  }
  const Value* scaled = match.operands[0];
  if (!is_binary(scaled->node, ir::BinaryKind::mul) ||
      ir::inner_level(reduce->level) != scaled->type.level) {
    return nullptr;
  }
  const size_t weights_at = scaled->operand(1)->type.size() == 1 ? 1 : 0;
  Value* weights = scaled->operand(weights_at);
  Value* rows = scaled->operand(1 - weights_at);
  if (weights->type.size() != 1 || weights->is_shared() || rows->type != scaled->type) {
    return nullptr;
  }
  if (const auto* gather = rows->defined_by<ir::Gather>(); gather != nullptr && !gather->fill) {
    return match.ops->add(ir::WeightedSum{}, {rows->operand(0), rows->operand(1), weights});
  }
  Value* every_row = match.ops->add(ir::Neighbours{.offset = 0}, {rows});
  return match.ops->add(ir::WeightedSum{}, {rows, every_row, weights});
}

// Where the windows of a transposed convolution only tile its result, it is a product and a
// shuffle. That is far faster than a vendor's kernel is with fewer filters than a vector has lanes.
Value* tiling_convolution_to_product(const Match& match) {
  constexpr std::int64_t fewest_filters_for_vendor = 8;
  const auto* conv = match.node->as<ir::Conv>();
  const Values& in = match.operands;
  const Shape& result = match.node->result()->type.shape;
  if (conv == nullptr || !conv->transposed || conv->groups != 1 ||
      result[0] >= fewest_filters_for_vendor ||
      !std::ranges::equal(in[1]->type.shape | std::views::drop(2), conv->stride) ||
      std::ranges::max(conv->padding) > 0 || std::ranges::max(conv->dilation) > 1) {
    return nullptr;
  }
  ir::Builder& ops = *match.ops;
  const Shape& image = in[0]->type.shape;
  const auto by_channel = [&](Value* x) {
    return ops.reshape(x, {1, image[0], x->type.size() / image[0]});
  };
  Value* y =
      ops.add(ir::BatchMatmul{}, {ops.transpose(by_channel(in[1]), {0, 2, 1}), by_channel(in[0])});
  if (in.size() > 2) {
    y = ops.plus(ops.reshape(y, {result[0], y->type.size() / result[0]}),
                 ops.reshape(in[2], {result[0], 1}));
  }
  Shape tiles = conv->stride;
  tiles.insert(tiles.begin(), result[0]);
  tiles.insert(tiles.end(), image.begin() + 1, image.end());
  Shape interleaved{0};
  for (std::int64_t axis = 1; axis < std::ssize(image); ++axis) {
    interleaved.insert(interleaved.end(), {axis + std::ssize(conv->stride), axis});
  }
  return ops.reshape(ops.transpose(ops.reshape(y, tiles), interleaved), result);
}

bool is_zero(const Value* value) {
  while (value->node != nullptr && ir::is_any<ir::Gather, ir::Reshape>(value->node->op)) {
    value = value->operand(0);
  }
  return value->defined_by<ir::Literal>() != nullptr &&
         value->defined_by<ir::Literal>()->value == 0;
}

// A loop's last output is its final state. Both are zeros for an empty sequence, if it starts so.
Value* last_step_to_final_state(const Match& match) {
  const auto* gather = match.node->as<ir::Gather>();
  if (gather == nullptr || gather->fill != 0) {
    return nullptr;
  }
  const Value* stacked = match.operands[0];
  const Value* index = match.operands[1];
  const auto* ends = index->defined_by<ir::Ends>();
  const Value* inner = ir::stacked_from(stacked);
  if (ends == nullptr || index->operand(0) != stacked || inner == nullptr ||
      stacked->type.depth() != 1) {
    return nullptr;
  }
  const ir::ScanView scan(*stacked->node);
  for (size_t state = 0; state < scan.state_count(); ++state) {
    if (scan.next_states()[state] == inner && ends->last != scan.op().reverse &&
        is_zero(scan.initial_states()[state])) {
      return scan.final_state(state);
    }
  }
  return nullptr;
}

}  // namespace

ir::Graph simplify(const ir::Graph& graph) {
  constexpr std::array patterns{
      narrow_matmul_to_dot,           narrow_dot_to_product,         sum_to_bias,
      scaled_pooling_to_weighted_sum, tiling_convolution_to_product, last_step_to_final_state};
  const std::vector<int> uses = ir::count_uses(graph);
  return rewrite(
      graph, [&](ir::Builder& ops, const ir::Node& node, const Values& operands) -> Value* {
        const Match match{.ops = &ops,
                          .node = &node,
                          .operands = operands,
                          .sole_reader = !operands.empty() && uses[node.operands[0]->id] == 1};
        for (const auto pattern : patterns) {
          if (Value* simpler = pattern(match)) {
            return simpler;
          }
        }
        return nullptr;
      });
}

}  // namespace netc::compiler
