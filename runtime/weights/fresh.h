#pragma once

#include <cstdint>

#include "ir/model_config.pb.h"
#include "netc/tensor.h"

namespace netc::runtime {

/// Values from the parameter's initialiser. They depend on the seed and the parameter alone: no
/// other parameter, standard library or machine changes a bit of them.
Tensor fresh_weights(const proto::Parameter& parameter, std::uint64_t seed);

}  // namespace netc::runtime
