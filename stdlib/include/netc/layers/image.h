// Layers on [channels, height, width] images. A flat input with `num_channels` is a square image.
// An option that ends in `_y` is for the height, and defaults to the one for the width.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "netc/layers/activations.h"
#include "netc/layers/sequence.h"

namespace netc {

struct ImgConv {
  Layer input{};
  Required<std::int64_t> filter_size{};
  Required<std::int64_t> num_filters{};
  std::optional<std::int64_t> num_channels{};
  Activation act = relu;
  std::int64_t groups = 1;
  std::int64_t stride = 1;
  std::int64_t padding = 0;
  std::int64_t dilation = 1;
  std::optional<std::int64_t> filter_size_y{};
  std::optional<std::int64_t> stride_y{};
  std::optional<std::int64_t> padding_y{};
  std::optional<std::int64_t> dilation_y{};
  bool shared_biases = true;  ///< A bias for each filter, or else for each output element.
  std::optional<ParamAttr> param_attr{};
  BiasAttr bias_attr = true;
  std::optional<Layer> share{};
  std::optional<std::string> name{};
};
Layer img_conv(const ImgConv& options, Caller where = Caller::current());

struct ImgPool {
  Layer input{};
  Required<std::int64_t> pool_size{};
  std::optional<std::int64_t> num_channels{};
  PoolingType pool_type = PoolingType::max;  ///< max or avg.
  std::int64_t stride = 1;
  std::int64_t padding = 0;
  std::optional<std::int64_t> pool_size_y{};
  std::optional<std::int64_t> stride_y{};
  std::optional<std::int64_t> padding_y{};
  bool ceil_mode = true;
  bool exclude_mode = true;  ///< avg divides by the real pixels, or else by the whole window.
  std::optional<std::string> name{};
};
Layer img_pool(const ImgPool& options, Caller where = Caller::current());

/// Without `num_channels`, each element of a flat input is a channel.
struct BatchNorm {
  Layer input{};
  Activation act = relu;
  std::optional<std::int64_t> num_channels{};
  double epsilon = 1e-5;
  double moving_average_fraction = 0.9;  ///< Stored for training.
  std::optional<ParamAttr> param_attr{};
  BiasAttr bias_attr = true;
  std::optional<Layer> share{};
  std::optional<std::string> name{};
};
Layer batch_norm(const BatchNorm& options, Caller where = Caller::current());

}  // namespace netc
