#pragma once

#include <string>

#include "ir/graph.h"

namespace netc::ir {

/// "tanh", "matmul" or "slice(begin=0, end=256)". Ops that differ, except in data, print apart.
std::string to_string(const Op& op);

/// The graph as text, one op a line.
std::string to_string(const Graph& graph);

}  // namespace netc::ir
