#include "ir/graph.h"

#include <algorithm>
#include <ranges>
#include <span>

#include "ir/messages.h"
#include "ir/print.h"
#include "ir/scan.h"

namespace netc::ir {
namespace {

std::vector<Type> owned_types(const std::vector<std::unique_ptr<Value>>& values) {
  return values | std::views::transform([](const auto& value) { return value->type; }) |
         std::ranges::to<std::vector>();
}

class Verifier {
 public:
  explicit Verifier(const Graph& graph) : visible_(graph.value_count) {}

  void check(const Region& region) {
    show(region.arguments, true);
    for (const auto& node : region.nodes) {
      check(*node, region);
      show(node->results, true);
    }
    if (!all_visible(region.results)) {
      throw InternalError("a region yields a value that is out of scope");
    }
    show(region.arguments, false);
    for (const auto& node : region.nodes) {
      show(node->results, false);
    }
  }

 private:
  void check(const Node& node, const Region& region) {
    require(all_visible(node.operands), node, "reads a value that is out of scope");
    require(std::ranges::all_of(node.results,
                                [&](const auto& result) {
                                  return result->region == &region && result->node == &node;
                                }),
            node, "does not own its results");
    if (node.body) {
      const ScanView scan(node);
      require(owned_types(node.body->arguments) == scan.argument_types(), node,
              "has arguments of the wrong types");
      check(*node.body);
      require(owned_types(node.results) == scan.result_types(), node, "has the wrong types");
    } else {
      require(owned_types(node.results) == std::vector{infer(node.op, types_of(node.operands))},
              node, "has the wrong type");
      require(!node.result()->is_shared() || region.depth == 0, node, "is shared, but in a loop");
    }
  }

  static void require(bool condition, const Node& node, std::string_view fault) {
    if (!condition) {
      throw InternalError(ir::format("{} of '{}' {}", to_string(node.op), node.layer, fault));
    }
  }

  bool all_visible(const Values& values) const {
    return std::ranges::all_of(values, [&](const Value* value) { return visible_.at(value->id); });
  }

  void show(const std::vector<std::unique_ptr<Value>>& values, bool visible) {
    for (const auto& value : values) {
      visible_.at(value->id) = visible;
    }
  }

  std::vector<bool> visible_;
};

}  // namespace

Values reads_of(const Node& node) {
  Values reads = node.operands;
  if (node.body) {
    const auto keep_outer = [&](const Values& values) {
      std::ranges::copy_if(values, std::back_inserter(reads), [&](const Value* value) {
        return value->region->depth < node.body->depth;
      });
    };
    for (const auto& inner : node.body->nodes) {
      keep_outer(reads_of(*inner));
    }
    keep_outer(node.body->results);
  }
  return reads;
}

std::vector<int> count_uses(const Graph& graph) {
  std::vector<int> uses(graph.value_count);
  const auto count = [&](const Values& values) {
    for (const Value* value : values) {
      ++uses[value->id];
    }
  };
  count(graph.root->results);
  for_each_node(*graph.root, [&](const Node& node) {
    count(node.operands);
    if (node.body) {
      count(node.body->results);
    }
  });
  return uses;
}

std::vector<Type> types_of(const Values& values) {
  return values | std::views::transform(&Value::type) | std::ranges::to<std::vector>();
}

void verify(const Graph& graph) {
  Verifier(graph).check(*graph.root);
}

}  // namespace netc::ir
