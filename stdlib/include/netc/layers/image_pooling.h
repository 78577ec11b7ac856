// Pooling of images and volumes. A flat input with `num_channels` is a square image.
// An option that ends in `_y` is for the height, and defaults to the one for the width. For a
// volume, an option is one number, or three in Paddle's order: x, y, z.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "netc/layers/activations.h"
#include "netc/layers/sequence.h"

namespace netc {

struct ImgPool {
  Layer input{};
  Required<std::int64_t> pool_size{};
  std::optional<std::int64_t> num_channels{};
  PoolingType pool_type = PoolingType::max;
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

struct ImgPool3d {
  Layer input{};
  Required<OneOrMore<std::int64_t>> pool_size{};
  std::optional<std::int64_t> num_channels{};
  PoolingType pool_type = PoolingType::max;
  OneOrMore<std::int64_t> stride = 1;
  OneOrMore<std::int64_t> padding = 0;
  bool ceil_mode = true;
  std::optional<std::string> name{};
};
Layer img_pool3d(const ImgPool3d& options, Caller where = Caller::current());

struct Spp {
  Layer input{};
  Required<std::int64_t> pyramid_height{};
  PoolingType pool_type = PoolingType::max;
  std::optional<std::int64_t> num_channels{};
  std::optional<std::string> name{};
};
Layer spp(const Spp& options, Caller where = Caller::current());

struct Maxout {
  Layer input{};
  Required<std::int64_t> groups{};
  std::optional<std::int64_t> num_channels{};
  std::optional<std::string> name{};
};
Layer maxout(const Maxout& options, Caller where = Caller::current());

/// Takes `scale` or `upsample_size`.
struct Upsample {
  Layers input{};  ///< The image, then the img_pool with max_with_mask that it undoes.
  std::optional<std::int64_t> scale{};
  std::optional<std::int64_t> scale_y{};
  std::optional<std::int64_t> upsample_size{};
  std::optional<std::int64_t> upsample_size_y{};
  bool pad_out_x = false;
  bool pad_out_y = false;
  std::optional<std::string> name{};
};
Layer upsample(const Upsample& options, Caller where = Caller::current());

}  // namespace netc
