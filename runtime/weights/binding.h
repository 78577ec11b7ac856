#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "runtime/weights/checkpoint.h"

namespace netc::runtime {

/// A tensor for each of the model's parameters: the stored one, or else a fresh one if there is a
/// seed. One error lists all that is missing, misshapen, repeated or left over.
NamedTensors bind_parameters(const proto::ModelConfig& config,
                             const std::vector<StoredTensor>& stored,
                             std::optional<std::uint64_t> seed);

}  // namespace netc::runtime
