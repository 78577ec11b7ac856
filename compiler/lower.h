#pragma once

#include <span>

#include "ir/graph.h"
#include "netc/layer.h"
#include "netc/model.h"

namespace netc::compiler {

/// The ops of every layer, with `outputs` as the graph's results. The model need not be trusted.
ir::Graph lower(const proto::ModelConfig& config, std::span<const Layer> outputs);

}  // namespace netc::compiler
