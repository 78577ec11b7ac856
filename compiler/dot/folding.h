// Decides which layers share a box.
#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "ir/config.h"

namespace netc::dot {

/// A layer's use of another's output.
struct Read {
  proto::Reference source;
  int projection = -1;  ///< The projection through which it reads, if any.
};

/// What the layer's attributes refer to.
std::vector<Read> reads_of(const proto::Layer& layer);
/// The types of the layer's projections, in order.
std::vector<std::string> projections_of(const proto::Layer& layer);

/// The library network whose call made the layer, or "".
std::string library_call_of(const proto::Layer& layer);

/// For each helper layer, the layer in whose box it is drawn. A helper is named under that layer,
/// is read in that box alone, and has no parameters unless a library network made both.
using Hosts = std::unordered_map<std::uint32_t, std::uint32_t>;
Hosts find_hosts(const proto::ModelConfig& config, const ir::LayerIndex& index);

}  // namespace netc::dot
