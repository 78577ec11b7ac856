// Convolutions along each innermost sequence.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "netc/layers/activations.h"

namespace netc {

struct RowConv {
  Layer input{};
  Required<std::int64_t> context_len{};
  Activation act = linear;
  std::optional<ParamAttr> param_attr{};
  std::optional<Layer> share{};
  std::optional<std::string> name{};
};
Layer row_conv(const RowConv& options, Caller where = Caller::current());

/// PyTorch's Conv1d, with a row's elements as the channels.
struct Conv1d {
  Layer input{};
  Required<std::int64_t> filter_size{};
  Required<std::int64_t> num_filters{};
  std::int64_t stride = 1;
  std::int64_t padding = 0;
  std::int64_t dilation = 1;
  std::int64_t groups = 1;
  bool causal = false;  ///< Pads the start alone, so that no row sees a later one.
  Activation act = linear;
  std::optional<ParamAttr> param_attr{};
  BiasAttr bias_attr = true;
  std::optional<Layer> share{};
  std::optional<std::string> name{};
};
Layer conv1d(const Conv1d& options, Caller where = Caller::current());

}  // namespace netc
