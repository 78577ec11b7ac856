// Convolutions of images and volumes. A flat input with `num_channels` is a square image.
// An option that ends in `_y` is for the height, and defaults to the one for the width. For a
// volume, an option is one number, or three in Paddle's order: x, y, z.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "netc/call.h"
#include "netc/layers/activations.h"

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
  bool trans = false;
  std::optional<ParamAttr> param_attr{};
  BiasAttr bias_attr = true;
  std::optional<Layer> share{};
  std::optional<std::string> name{};
};
Layer img_conv(const ImgConv& options, Caller where = Caller::current());

struct ImgConv3d {
  Layer input{};
  Required<OneOrMore<std::int64_t>> filter_size{};
  Required<std::int64_t> num_filters{};
  std::optional<std::int64_t> num_channels{};
  Activation act = relu;
  std::int64_t groups = 1;
  OneOrMore<std::int64_t> stride = 1;
  OneOrMore<std::int64_t> padding = 0;
  bool shared_biases = true;
  bool trans = false;
  std::optional<ParamAttr> param_attr{};
  BiasAttr bias_attr = true;
  std::optional<Layer> share{};
  std::optional<std::string> name{};
};
Layer img_conv3d(const ImgConv3d& options, Caller where = Caller::current());

struct ConvProjection {
  Layer input{};
  Required<std::int64_t> filter_size{};
  Required<std::int64_t> num_filters{};
  std::optional<std::int64_t> num_channels{};
  std::int64_t stride = 1;
  std::int64_t padding = 0;
  std::optional<std::int64_t> filter_size_y{};
  std::optional<std::int64_t> stride_y{};
  std::optional<std::int64_t> padding_y{};
  std::int64_t groups = 1;
  bool trans = false;
  std::optional<ParamAttr> param_attr{};
};
Projection conv_projection(const ConvProjection& options);

/// Each row of `filter` holds the weight for that row of `img`.
struct ConvOperator {
  Layer img{};
  Layer filter{};
  Required<std::int64_t> filter_size{};
  Required<std::int64_t> num_filters{};
  std::optional<std::int64_t> num_channels{};
  std::int64_t stride = 1;
  std::int64_t padding = 0;
  std::optional<std::int64_t> filter_size_y{};
  std::optional<std::int64_t> stride_y{};
  std::optional<std::int64_t> padding_y{};
  bool trans = false;
};
Projection conv_operator(const ConvOperator& options);

}  // namespace netc
