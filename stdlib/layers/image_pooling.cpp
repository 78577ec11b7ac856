#include "netc/layers/image_pooling.h"

#include <ranges>
#include <utility>

#include "ir/define_layer.h"
#include "stdlib/layers/common.h"
#include "stdlib/layers/geometry.h"

namespace netc {
namespace {

using ir::BinaryKind;
using ir::Value;

ir::PoolKind pool_kind(const ir::Emitter& e, PoolingType type, bool exclude_padding = true) {
  using enum PoolingType;
  if (type == max || type == cudnn_max || (type == max_with_mask && e.type() == "img_pool")) {
    return ir::PoolKind::max;
  }
  if (type != avg && type != cudnn_avg && type != cudnn_avg_incl_pad) {
    ir::fail_at("pool_type", "'pool_type' of {} must be max or avg, but is {}", e.type(),
                words_of(type).at(std::to_underlying(type)));
  }
  return exclude_padding && type != cudnn_avg_incl_pad ? ir::PoolKind::mean
                                                       : ir::PoolKind::mean_with_padding;
}

// So many bins a side, as equal as whole pixels and padding on both sides allow.
Value* pool_into_bins(ir::Builder& ops, Value* x, ir::PoolKind kind, std::int64_t bins) {
  ir::Pool op{.kind = kind, .window = {}, .stride = {}, .padding = {}};
  for (const std::int64_t extent : x->type.shape | std::views::drop(1)) {
    const std::int64_t window = (extent + bins - 1) / bins;
    op.window.push_back(window);
    op.padding.push_back(((window * bins) - extent + 1) / 2);
  }
  op.stride = op.window;
  return layers::window_of(ops, ops.add(op, {x}), {0, 0, 0}, {x->type.shape[0], bins, bins});
}

Shape upsampled_extent(const ir::Emitter& e, const Upsample& layer, const Shape& image) {
  const bool scaled = layer.scale || layer.scale_y || layer.pad_out_x || layer.pad_out_y;
  if (layer.upsample_size ? scaled : !layer.scale || layer.upsample_size_y) {
    ir::fail("upsample takes either 'scale', with any pad_out_x and pad_out_y, or 'upsample_size'");
  }
  if (layer.upsample_size) {
    return layers::pair(e, 1, "upsample_size", *layer.upsample_size, layer.upsample_size_y);
  }
  const Shape scale = layers::pair(e, 1, "scale", *layer.scale, layer.scale_y);
  return {e.at_least(1, (image[1] * scale[0]) - (layer.pad_out_y ? 1 : 0), "pad_out_y"),
          e.at_least(1, (image[2] * scale[1]) - (layer.pad_out_x ? 1 : 0), "pad_out_x")};
}

}  // namespace

NETC_FAMILY("Image pooling");

NETC_LAYER(
    img_pool, ImgPool,
    "The max or avg of each window. An extent n becomes (n + 2 padding - pool_size) / stride + 1, "
    "rounded up with ceil_mode. avg divides by the real pixels, or without exclude_mode, by the "
    "whole window. max_with_mask adds the output \"mask\", y * W + x of each maximum.",
    "[C, H, W] → [C, H', W']") {
  Value* x = layers::as_image(e, layer.input, layer.num_channels);
  const ir::Pool op{.kind = pool_kind(e, layer.pool_type, layer.exclude_mode),
                    .window = layers::pair(e, 1, "pool_size", *layer.pool_size, layer.pool_size_y),
                    .stride = layers::pair(e, 1, "stride", layer.stride, layer.stride_y),
                    .padding = layers::pair(e, 0, "padding", layer.padding, layer.padding_y),
                    .ceil_mode = layer.ceil_mode};
  if (layer.pool_type == PoolingType::max_with_mask) {
    layers::countable(e, x->type.size() / x->type.shape[0], "input");
    ir::Pool mask = op;
    mask.kind = ir::PoolKind::argmax;
    e.add_secondary_output("mask", e.ops().add(mask, {x}));
  }
  return e.ops().add(op, {x});
}

NETC_LAYER(img_pool3d, ImgPool3d, "img_pool of volumes. An option is one number, or [x, y, z].",
           "[C, D, H, W] → [C, D', H', W']") {
  ir::Builder& ops = e.ops();
  Value* x = layers::as_volume(e, layer.input, layer.num_channels);
  const Shape window = layers::triple(e, 1, "pool_size", *layer.pool_size);
  const Shape stride = layers::triple(e, 1, "stride", layer.stride);
  const Shape padding = layers::triple(e, 0, "padding", layer.padding);
  const ir::PoolKind kind = pool_kind(e, layer.pool_type);
  // A box of pixels can be pooled along the depth first, and then in each plane.
  const ir::Pool in_depth{.kind = kind,
                          .window = {window[0], 1},
                          .stride = {stride[0], 1},
                          .padding = {padding[0], 0},
                          .ceil_mode = layer.ceil_mode};
  const ir::Pool in_plane{.kind = kind,
                          .window = {window[1], window[2]},
                          .stride = {stride[1], stride[2]},
                          .padding = {padding[1], padding[2]},
                          .ceil_mode = layer.ceil_mode};
  const Shape shape = x->type.shape;
  x = ops.add(in_depth, {ops.reshape(x, {shape[0], shape[1], shape[2] * shape[3]})});
  const std::int64_t depth = x->type.shape[1];
  x = ops.add(in_plane, {ops.reshape(x, {shape[0] * depth, shape[2], shape[3]})});
  return ops.reshape(x, {shape[0], depth, x->type.shape[1], x->type.shape[2]});
}

NETC_LAYER(spp, Spp,
           "Spatial pyramid pooling: the image pooled into 1, 2, 4, ... bins a side, joined.",
           "[C, H, W] → [C * (4^pyramid_height - 1) / 3]") {
  constexpr std::int64_t highest_pyramid = 15;
  Value* x = layers::as_image(e, layer.input, layer.num_channels);
  if (e.at_least(1, *layer.pyramid_height, "pyramid_height") > highest_pyramid) {
    ir::fail_at("pyramid_height", "pyramid_height is limited to {}", highest_pyramid);
  }
  ir::Values levels;
  for (std::int64_t level = 0; level < *layer.pyramid_height; ++level) {
    levels.push_back(e.ops().flatten(
        pool_into_bins(e.ops(), x, pool_kind(e, layer.pool_type), std::int64_t{1} << level)));
  }
  return e.ops().concat(levels);
}

NETC_LAYER(maxout, Maxout, "The maximum of each `groups` neighbouring channels.",
           "[C, ...] → [C / groups, ...]") {
  ir::Builder& ops = e.ops();
  Value* x = e.floats(layer.input);
  Shape shape = x->type.shape;
  const std::int64_t channels = layer.num_channels.value_or(shape[0]);
  const std::int64_t pixels = layers::channel_size(e, layer.input, channels);
  const std::int64_t groups = e.at_least(1, *layer.groups, "groups");
  if (channels % groups != 0) {
    ir::fail_at("groups", "groups is {}, but must divide the {} channels", groups, channels);
  }
  shape[0] /= groups;
  Value* grouped = ops.reshape(x, {channels / groups, groups, pixels});
  return ops.reshape(ops.add(ir::Reduce{.kind = BinaryKind::max, .begin = 1, .end = 2}, {grouped}),
                     shape);
}

NETC_LAYER(upsample, Upsample,
           "Puts each pixel where the maximum of a max_with_mask pooling was, and zeros elsewhere. "
           "An extent n becomes n * scale - pad_out, or upsample_size.",
           "[C, H, W], that img_pool → [C, H', W']") {
  if (layer.input.size() != 2) {
    ir::fail_at("input",
                "upsample needs an image and an img_pool with max_with_mask, but got {} inputs",
                layer.input.size());
  }
  Value* mask = e.secondary_output(layer.input[1], "mask");
  Value* x = layers::partner(e, layer.input[1], layer.input[0], "input");
  return e.ops().add(ir::Unpool{upsampled_extent(e, layer, x->type.shape)}, {x, mask});
}

}  // namespace netc
