// The op graph. A node may read the values of its own region and of any region around it.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "ir/ops.h"

namespace netc::ir {

struct Node;
struct Region;

struct Value {
  Type type;
  size_t id = 0;             ///< Below `Graph::value_count`.
  Region* region = nullptr;  ///< Where it is defined.
  Node* node = nullptr;      ///< Null for an argument of the region.

  bool is_shared() const { return type.level == Level::shared; }
  /// The op that defines the value, if it is of that kind.
  template <class Kind>
  const Kind* defined_by() const;
  /// An operand of the defining node.
  Value* operand(size_t index) const;
};

using Values = std::vector<Value*>;

struct Region {
  Region* parent = nullptr;
  Node* scan = nullptr;  ///< Whose body it is.
  int depth = 0;
  /// The first is always `samples`, which has a row for each sample of this region.
  std::vector<std::unique_ptr<Value>> arguments;
  std::vector<std::unique_ptr<Node>> nodes;  ///< Each follows those that it reads.
  Values results;

  Value* samples() const { return arguments.front().get(); }
};

struct Node {
  Op op;
  Values operands;
  std::vector<std::unique_ptr<Value>> results;  ///< One, except for a scan.
  std::unique_ptr<Region> body;                 ///< Of a scan.
  std::string layer;                            ///< The layer that it stems from.
  /// Neighbouring row-wise nodes with the same non-zero group run as one program.
  size_t group = 0;

  Value* result(size_t index = 0) const { return results.at(index).get(); }
  template <class Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&op);
  }
};

/// Nodes with a shared result are always in the root, and need no other kind of node.
struct Graph {
  std::unique_ptr<Region> root;
  size_t value_count = 0;
};

template <class Kind>
const Kind* Value::defined_by() const {
  return node == nullptr ? nullptr : node->as<Kind>();
}

inline Value* Value::operand(size_t index) const {
  return node->operands.at(index);
}

/// Calls `visit` for each node of the region and of the bodies in it, a scan after its body.
template <class Visit>
void for_each_node(const Region& region, const Visit& visit) {
  for (const auto& node : region.nodes) {
    if (node->body) {
      for_each_node(*node->body, visit);
    }
    visit(*node);
  }
}

/// The node's operands, then the values from outside it that its body reads.
Values reads_of(const Node& node);

/// For each value's id, how often it is an operand or a result of a region.
std::vector<int> count_uses(const Graph& graph);

std::vector<Type> types_of(const Values& values);

/// Throws `InternalError` unless scopes, order and types are right.
void verify(const Graph& graph);

}  // namespace netc::ir
