#include "netc/layers/image.h"

#include <cmath>
#include <string>

#include "ir/define_layer.h"
#include "stdlib/layers/common.h"

namespace netc {
namespace {

using ir::Value;

// The number of elements in each of the input's channels.
std::int64_t channel_size(const ir::Emitter& e, const Layer& input, std::int64_t channels) {
  const Type& type = e.value(input)->type;
  const bool flat = type.shape.size() == 1;
  e.at_least(1, channels, "num_channels");
  if (flat ? type.size() % channels != 0 : type.shape.at(0) != channels) {
    ir::fail_at("num_channels", "num_channels is {}, which does not fit the input: {}", channels,
                e.describe(input));
  }
  return type.size() / channels;
}

Value* as_image(const ir::Emitter& e, const Layer& input, std::optional<std::int64_t> channels) {
  Value* x = e.floats(input);
  const std::int64_t pixels = channels ? channel_size(e, input, *channels) : 0;
  if (x->type.shape.size() == 3) {
    return x;
  }
  const auto width = static_cast<std::int64_t>(std::sqrt(pixels));
  if (!channels || pixels % width != 0) {
    ir::fail_at("input",
                "{} needs an image, but {}; give its data layer a height and a width, or pass "
                "num_channels for a square image",
                e.type(), e.describe(input));
  }
  return e.ops().reshape(x, {*channels, pixels / width, width});
}

// The (y, x) pair of an option and its `_y` form.
Shape pair(const ir::Emitter& e, std::int64_t least, const std::string& argument, std::int64_t x,
           std::optional<std::int64_t> y) {
  e.at_least(least, x, argument);
  return {e.at_least(least, y.value_or(x), argument + "_y"), x};
}

ir::PoolKind pool_kind(const ImgPool& layer) {
  if (layer.pool_type == PoolingType::avg) {
    return layer.exclude_mode ? ir::PoolKind::mean : ir::PoolKind::mean_with_padding;
  }
  if (layer.pool_type != PoolingType::max) {
    ir::fail_at("pool_type", "'pool_type' of img_pool must be max or avg, but is {}",
                words_of(layer.pool_type).at(std::to_underlying(layer.pool_type)));
  }
  return ir::PoolKind::max;
}

}  // namespace

NETC_LAYER(img_conv, ImgConv, "act(2-D convolution, plus bias)") {
  Value* x = as_image(e, layer.input, layer.num_channels);
  const std::int64_t channels = x->type.shape[0];
  const std::int64_t filters = e.at_least(1, *layer.num_filters, "num_filters");
  const ir::Conv op{.stride = pair(e, 1, "stride", layer.stride, layer.stride_y),
                    .padding = pair(e, 0, "padding", layer.padding, layer.padding_y),
                    .dilation = pair(e, 1, "dilation", layer.dilation, layer.dilation_y),
                    .groups = e.at_least(1, layer.groups, "groups")};
  if (channels % op.groups != 0 || filters % op.groups != 0) {
    ir::fail_at("groups", "groups is {}, but must divide both the {} channels and the {} filters",
                op.groups, channels, filters);
  }
  const Shape window = pair(e, 1, "filter_size", *layer.filter_size, layer.filter_size_y);
  const Shape shape{filters, channels / op.groups, window[0], window[1]};
  const std::int64_t fan_in = element_count(shape) / filters;
  const ir::Initializer he{.spread = std::sqrt(2 / static_cast<double>(fan_in))};
  ir::Values operands{x, e.parameter("weight", shape, he, layer.param_attr)};
  if (layer.shared_biases && layer.bias_attr.attr) {
    operands.push_back(e.bias({filters}, layer.bias_attr));
  }
  Value* y = e.ops().add(op, operands);
  return e.activate(layer.act, layer.shared_biases ? y : layers::add_bias(e, y, layer.bias_attr));
}

NETC_LAYER(img_pool, ImgPool, "The max or avg of each window of each channel.") {
  const ir::Pool op{.kind = pool_kind(layer),
                    .window = pair(e, 1, "pool_size", *layer.pool_size, layer.pool_size_y),
                    .stride = pair(e, 1, "stride", layer.stride, layer.stride_y),
                    .padding = pair(e, 0, "padding", layer.padding, layer.padding_y),
                    .ceil_mode = layer.ceil_mode};
  return e.ops().add(op, {as_image(e, layer.input, layer.num_channels)});
}

NETC_LAYER(batch_norm, BatchNorm,
           "act(weight * (x - running_mean) / sqrt(running_var + epsilon) + bias), by channel") {
  if (layer.moving_average_fraction < 0 || layer.moving_average_fraction > 1) {
    ir::fail_at("moving_average_fraction", "moving_average_fraction must be from 0 to 1, but is {}",
                layer.moving_average_fraction);
  }
  Value* x = e.floats(layer.input);
  const Shape shape = x->type.shape;
  const std::int64_t channels = layer.num_channels.value_or(shape.at(0));
  const std::int64_t pixels = channel_size(e, layer.input, channels);
  if (channels != shape[0]) {
    x = e.ops().reshape(x, {channels, pixels});
  }
  const ir::Values affine =
      layers::affine_parameters(e, {channels}, layer.param_attr, layer.bias_attr);
  Value* mean = e.parameter("running_mean", {channels}, {});
  Value* variance = e.parameter("running_var", {channels}, {.mean = 1});
  const ir::BatchNorm op{layers::checked_epsilon(e, layer.epsilon)};
  Value* y = e.ops().add(op, {x, affine[0], affine[1], mean, variance});
  return e.activate(layer.act, e.ops().reshape(y, shape));
}

}  // namespace netc
