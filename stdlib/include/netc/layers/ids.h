// Layers that make ids, or choose by them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "netc/layers/activations.h"

namespace netc {

Layer max_id(const OneInput& options, Caller where = Caller::current());
Layer sampling_id(const OneInput& options, Caller where = Caller::current());

struct Eos {
  Layer input{};
  Required<std::int64_t> eos_id{};
  std::optional<std::string> name{};
};
Layer eos(const Eos& options, Caller where = Caller::current());

struct Multiplex {
  Layers input{};  ///< The ids, then the candidates.
  std::optional<std::string> name{};
};
Layer multiplex(const Multiplex& options, Caller where = Caller::current());

}  // namespace netc
