#include "netc/layers/convolution.h"

#include <cmath>
#include <utility>

#include "ir/define_layer.h"
#include "stdlib/layers/common.h"
#include "stdlib/layers/geometry.h"

namespace netc {
namespace {

using ir::Value;

// A convolution, and the shape of its weight.
struct Filters {
  ir::Conv op;
  Shape shape;

  Filters(ir::Conv given, const Value* x, std::int64_t count, const Shape& window)
      : op(std::move(given)) {
    const std::int64_t channels = x->type.shape[0];
    layers::check_groups(op.groups, channels, count);
    shape = op.transposed ? Shape{channels, count / op.groups} : Shape{count, channels / op.groups};
    shape.insert(shape.end(), window.begin(), window.end());
  }

  Value* weight(const ir::Emitter& e, const std::optional<ParamAttr>& attr) const {
    const std::int64_t fan_in = element_count(shape) / shape[0];
    return e.parameter("weight", shape, {.spread = std::sqrt(2 / static_cast<double>(fan_in))},
                       attr);
  }
};

template <class Options>
Filters image_filters(const ir::Emitter& e, const Options& layer, const Value* x,
                      std::int64_t groups, const Shape& dilation = {1, 1}) {
  const ir::Conv op{.stride = layers::pair(e, 1, "stride", layer.stride, layer.stride_y),
                    .padding = layers::pair(e, 0, "padding", layer.padding, layer.padding_y),
                    .dilation = dilation,
                    .groups = e.at_least(1, groups, "groups"),
                    .transposed = layer.trans};
  return {op, x, e.at_least(1, *layer.num_filters, "num_filters"),
          layers::pair(e, 1, "filter_size", *layer.filter_size, layer.filter_size_y)};
}

template <class Options>
Value* convolve(const ir::Emitter& e, const Options& layer, Value* x, const Filters& filters) {
  ir::Values operands{x, filters.weight(e, layer.param_attr)};
  if (layer.shared_biases && layer.bias_attr.attr) {
    operands.push_back(e.bias({*layer.num_filters}, layer.bias_attr));
  }
  Value* y = e.ops().add(filters.op, operands);
  return e.activate(layer.act, layer.shared_biases ? y : layers::add_bias(e, y, layer.bias_attr));
}

}  // namespace

NETC_FAMILY("Convolutions");

NETC_LAYER(img_conv, ImgConv,
           "act(cross-correlation, plus bias). For k' = (filter_size - 1) * dilation + 1, an "
           "extent n becomes (n + 2 padding - k') // stride + 1, or with `trans`, (n - 1) * stride "
           "+ k' - 2 padding.",
           "[C, H, W] → [F, H', W']; weight [F, C / groups, ky, kx], or with trans [C, F / groups, "
           "ky, kx]; bias [F], or unshared [F * H' * W']") {
  Value* x = layers::as_image(e, layer.input, layer.num_channels);
  const Shape dilation = layers::pair(e, 1, "dilation", layer.dilation, layer.dilation_y);
  return convolve(e, layer, x, image_filters(e, layer, x, layer.groups, dilation));
}

NETC_LAYER(img_conv3d, ImgConv3d, "img_conv of volumes. An option is one number, or [x, y, z].",
           "[C, D, H, W] → [F, D', H', W']; weight [F, C / groups, kz, ky, kx], or with trans [C, "
           "F / groups, kz, ky, kx]; bias [F]") {
  Value* x = layers::as_volume(e, layer.input, layer.num_channels);
  const ir::Conv op{.stride = layers::triple(e, 1, "stride", layer.stride),
                    .padding = layers::triple(e, 0, "padding", layer.padding),
                    .dilation = {1, 1, 1},
                    .groups = e.at_least(1, layer.groups, "groups"),
                    .transposed = layer.trans};
  const Shape window = layers::triple(e, 1, "filter_size", *layer.filter_size);
  return convolve(e, layer, x, {op, x, e.at_least(1, *layer.num_filters, "num_filters"), window});
}

NETC_PROJECTION(conv_projection, ConvProjection, "A projection: img_conv without act and bias.",
                "[C, H, W] → [F, H', W']; weight as img_conv") {
  Value* x = layers::as_image(e, layer.input, layer.num_channels);
  const Filters filters = image_filters(e, layer, x, layer.groups);
  return e.ops().add(filters.op, {x, filters.weight(e, layer.param_attr)});
}

NETC_PROJECTION(
    conv_operator, ConvOperator,
    "An operator: conv_projection of each image, with the weight in its row of `filter`.",
    "[C, H, W], [F * C * ky * kx] → [F, H', W']") {
  Value* x = layers::as_image(e, layer.img, layer.num_channels, "img");
  const Filters filters = image_filters(e, layer, x, 1);
  Value* weight = layers::sized(e, layer.filter, element_count(filters.shape), "filter");
  return e.ops().add(filters.op, {x, e.ops().reshape(weight, filters.shape)});
}

}  // namespace netc
