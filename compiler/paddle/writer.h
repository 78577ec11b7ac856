#pragma once

#include "compiler/paddle/translation.h"

namespace netc::paddle {

/// Writes the whole model into the workspace's script: a statement for each layer, and a def for
/// each group's step.
void write_model(const Graph& graph, Workspace& workspace);

}  // namespace netc::paddle
