#pragma once

#include "ir/graph.h"
#include "ir/plan.h"

namespace netc::compiler {

/// Cuts a graph without dead code into tasks, and gives their outputs buffers. A buffer is reused
/// once its value is dead, unless `reuse_buffers` is false. The graph's results have their own.
ir::Plan make_plan(ir::Graph graph, bool reuse_buffers = true);

}  // namespace netc::compiler
