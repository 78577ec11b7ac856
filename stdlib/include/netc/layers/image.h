// Layers that move the pixels of [channels, height, width] images.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "netc/layers/activations.h"

namespace netc {

/// Each option is [before, after].
struct Pad {
  Layer input{};
  OneOrMore<std::int64_t> pad_c{};
  OneOrMore<std::int64_t> pad_h{};
  OneOrMore<std::int64_t> pad_w{};
  std::optional<std::string> name{};
};
Layer pad(const Pad& options, Caller where = Caller::current());

/// As in Paddle, axes 1 to 3 are the channels, the height and the width.
struct Crop {
  Layers input{};  ///< The image, then one with the wanted extents unless there is a `shape`.
  Required<OneOrMore<std::int64_t>>
      offset{};  ///< For each axis from `axis` on, or one for them all.
  std::int64_t axis = 2;
  OneOrMore<std::int64_t> shape{};  ///< Three extents, or Paddle's four.
  std::optional<std::string> name{};
};
Layer crop(const Crop& options, Caller where = Caller::current());

struct BilinearInterp {
  Layer input{};
  Required<std::int64_t> out_size_x{};
  Required<std::int64_t> out_size_y{};
  std::optional<std::string> name{};
};
Layer bilinear_interp(const BilinearInterp& options, Caller where = Caller::current());

struct BlockExpand {
  Layer input{};
  Required<std::int64_t> block_x{};
  Required<std::int64_t> block_y{};
  std::int64_t stride_x = 1;
  std::int64_t stride_y = 1;
  std::int64_t padding_x = 0;
  std::int64_t padding_y = 0;
  std::optional<std::int64_t> num_channels{};
  std::optional<std::string> name{};
};
Layer block_expand(const BlockExpand& options, Caller where = Caller::current());

/// A flat input needs `height` and `width`.
struct Rotate {
  Layer input{};
  std::optional<std::int64_t> height{};
  std::optional<std::int64_t> width{};
  std::optional<std::string> name{};
};
Layer rotate(const Rotate& options, Caller where = Caller::current());

struct SwitchOrder {
  Layer input{};
  std::int64_t reshape_axis = 1;  ///< 2 gives a sequence of lines, and 3 a sequence of pixels.
  Activation act = linear;
  std::optional<std::string> name{};
};
Layer switch_order(const SwitchOrder& options, Caller where = Caller::current());

struct ScaleSubRegion {
  Layer input{};
  Layer indices{};  ///< The first and last channel, line and column, counted from 1.
  Required<double> value{};
  std::optional<std::string> name{};
};
Layer scale_sub_region(const ScaleSubRegion& options, Caller where = Caller::current());

}  // namespace netc
