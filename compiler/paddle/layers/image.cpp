// Layers that normalise images, or move their pixels.
#include <array>
#include <numeric>

#include "compiler/paddle/translation.h"

namespace netc::paddle {
namespace {

// Input 0 as an image. The result has the same extents, until the caller changes them.
Expression image_input(Translation& layer, const Shape& expected) {
  layer.result().shape = layer.extents(expected);
  return layer.input_as(0, layer.result().shape);
}

// Only the number of channels counts. Paddle listed the input thrice, to carry three parameters.
Expression batch_norm(Translation& layer) {
  const LayerConfig& config = layer.config();
  const std::int64_t channels = positive(layer.link(0).image_conf().channels(), "channels");
  Shape shape = layer.written(0).shape;
  if (shape.empty() || shape.front() != channels) {
    shape = extents_in(layer.link(0).image_conf());
    if (channels == layer.width(0)) {
      shape = {channels};
    } else if (element_count(shape) != layer.width(0)) {
      shape = {channels, layer.width(0) / channels, 1};
    }
  }
  layer.result().shape = shape;
  const auto statistic = [&](int index) {
    return string_literal(layer.workspace().parameters.use(layer.link(index).input_parameter_name(),
                                                           {{channels}}, layer.node().place()));
  };
  return call("batch_norm", {{"input", layer.input_as(0, shape)},
                             {"epsilon", config.epsilon()},
                             {"moving_average_fraction", config.moving_average_fraction()},
                             {"use_global_stats", config.use_global_stats()},
                             {"mean_var_names", Expression::list({statistic(1), statistic(2)})},
                             {"param_attr", layer.weight(0, {{channels}})}});
}

Expression norm(Translation& layer) {
  const NormConfig& config = layer.link(0).norm_conf();
  const std::int64_t height = config.has_img_size_y() ? config.img_size_y() : config.img_size();
  const Expression input = image_input(layer, {config.channels(), height, config.img_size()});
  if (config.norm_type() == "cross-channel-norm") {
    return call("cross_channel_norm",
                {{"input", input}, {"param_attr", layer.weight(0, {{config.channels()}})}});
  }
  if (config.norm_type() != "cmrnorm-projection") {
    ir::fail("Paddle's engine has no norm_type '{}'", config.norm_type());
  }
  // The parser divided the scale by the size, except for MKL-DNN.
  const int divisor = layer.config().type() == "mkldnn_lrn" ? 1 : config.size();
  return call("img_cmrnorm", {{"input", input},
                              {"size", config.size()},
                              {"scale", static_cast<float>(config.scale() * divisor)},
                              {"power", config.pow()}});
}

Expression maxout(Translation& layer) {
  const MaxOutConfig& config = layer.link(0).maxout_conf();
  const Expression input = image_input(layer, extents_in(config.image_conf()));
  layer.result().shape[0] /= positive(config.groups(), "groups");
  return call("maxout", {{"input", input}, {"groups", config.groups()}});
}

Expression pad(Translation& layer) {
  const PadConfig& config = layer.link(0).pad_conf();
  Expression value = call("pad", {{"input", image_input(layer, extents_in(config.image_conf()))}});
  auto extent = layer.result().shape.begin();
  for (const auto& [name, amounts] : {std::pair{"pad_c", &config.pad_c()},
                                      {"pad_h", &config.pad_h()},
                                      {"pad_w", &config.pad_w()}}) {
    const std::int64_t added = std::accumulate(amounts->begin(), amounts->end(), std::int64_t{0});
    value.with(name, added == 0 ? Expression() : list_of(*amounts));
    *extent++ += added;
  }
  return value;
}

// Of a second input only the height and the width count, so the model does not read it.
Expression crop(Translation& layer) {
  const LayerConfig& config = layer.config();
  const Expression input = image_input(layer, extents_in(layer.link(0).image_conf()));
  Shape& shape = layer.result().shape;
  Shape wanted(config.shape().begin(), config.shape().end());
  if (layer.input_count() == 2) {
    const Shape like = layer.extents_of(1);
    wanted = like.empty() ? Shape{0, shape[0], config.height(), config.width()}
                          : Shape{0, shape[0], like[1], like[2]};
  }
  if (wanted.size() != 4) {
    ir::fail("it needs a second input, or a shape of four extents");
  }
  for (int axis = std::max(config.axis(), 1); axis < 4; ++axis) {
    shape[axis - 1] = wanted[axis];
  }
  Shape offsets(config.offset().begin(), config.offset().end());
  if (config.axis() == 0 && (offsets.empty() || offsets.front() != 0)) {
    ir::fail("it crops along axis 0, which would drop samples of the batch");
  }
  if (config.axis() == 0 && offsets.size() > 1) {
    offsets.erase(offsets.begin());
  }
  return call("crop", {{"input", input},
                       {"offset", list_of(offsets)},
                       {"axis", std::max(config.axis(), 1)},
                       {"shape", list_of(shape)}});
}

Expression bilinear_interp(Translation& layer) {
  const BilinearInterpConfig& config = layer.link(0).bilinear_interp_conf();
  const Expression input = image_input(layer, extents_in(config.image_conf()));
  layer.result().shape = {config.image_conf().channels(), config.out_size_y(), config.out_size_x()};
  return call(
      "bilinear_interp",
      {{"input", input}, {"out_size_x", config.out_size_x()}, {"out_size_y", config.out_size_y()}});
}

Expression upsample(Translation& layer) {
  const UpsampleConfig& config = layer.link(0).upsample_conf();
  const Expression input = image_input(layer, extents_in(config.image_conf()));
  Shape& shape = layer.result().shape;
  if (config.has_upsample_size()) {
    shape[1] = config.has_upsample_size_y() ? config.upsample_size_y() : config.upsample_size();
    shape[2] = config.upsample_size();
  } else {
    shape[1] = shape[1] * config.scale_y() - (config.pad_out_y() ? 1 : 0);
    shape[2] = shape[2] * config.scale() - (config.pad_out_x() ? 1 : 0);
  }
  return call("upsample",
              {{"input", Expression::list({input, layer.input_with_secondary_outputs(1)})},
               {"upsample_size", shape[2]},
               {"upsample_size_y", shape[1]}});
}

// The parser usually left the image's extents at 0, for the engine to take from the input.
Expression block_expand(Translation& layer) {
  const BlockExpandConfig& config = layer.link(0).block_expand_conf();
  Shape shape = layer.extents_of(0);
  if (shape.empty() && config.img_size_x() > 0) {
    shape = {config.channels(), config.img_size_y(), config.img_size_x()};
  }
  const Expression patches =
      call("block_expand", {{"input", shape.empty() ? layer.input(0) : layer.input_as(0, shape)},
                            {"block_x", config.block_x()},
                            {"block_y", config.block_y()},
                            {"stride_x", config.stride_x()},
                            {"stride_y", config.stride_y()},
                            {"padding_x", config.padding_x()},
                            {"padding_y", config.padding_y()},
                            {"num_channels", config.channels()}});
  // Each image of a sequence became a sequence of the batch.
  return layer.depth(0) == 0 ? patches : call("whole_batch", {{"input", patches}});
}

void demand_blocks(const Node& /*node*/, Demands& demands) {
  demands.own_depths = sequence;
  demands.inputs[0] = {
      .depths = row | sequence, .usual_depths = row, .relation = Relation::unrelated};
}

Expression rotate(Translation& layer) {
  const std::int64_t height = positive(layer.config().height(), "height");
  const std::int64_t width = positive(layer.config().width(), "width");
  const std::int64_t channels = layer.width(0) / (height * width);
  layer.result().shape = {channels, width, height};
  return call("rotate", {{"input", layer.input_as(0, {channels, height, width})}});
}

// Past the first axis, Paddle made each line or pixel a row of the batch.
Expression switch_order(Translation& layer) {
  const int axis = layer.config().reshape_conf().height_axis_size();
  const Expression value =
      call("switch_order", {{"input", layer.image(0)}, {"reshape_axis", axis}});
  return axis > 1 ? call("whole_batch", {{"input", value}}) : value;
}

Expression scale_sub_region(Translation& layer) {
  const ScaleSubRegionConfig& config = layer.link(0).scale_sub_region_conf();
  return call("scale_sub_region", {{"input", image_input(layer, extents_in(config.image_conf()))},
                                   {"indices", layer.input(1)},
                                   {"value", config.value()}});
}

// A flat input has a channel for each element, and may as well be a sequence.
void demand_for_batch_norm(const Node& node, Demands& demands) {
  if (node.config->inputs(0).image_conf().channels() != node.size()) {
    demand_images(node, demands);
  }
}

constexpr auto types = std::to_array<LayerType>({
    {"batch_norm", 3, 3, batch_norm, demand_for_batch_norm},
    {"bilinear_interp", 1, 1, bilinear_interp, demand_images},
    {"blockexpand", 1, 1, block_expand, demand_blocks},
    {"crop", 1, 2, crop, demand_images},
    {"maxout", 1, 1, maxout, demand_images},
    {"norm", 1, 1, norm, demand_images},
    {"pad", 1, 1, pad, demand_images},
    {"rotate", 1, 1, rotate, demand_images},
    {"scale_sub_region", 2, 2, scale_sub_region, demand_images},
    {"switch_order", 1, 1, switch_order, demand_images},
    {"upsample", 2, 2, upsample, demand_images},
});

}  // namespace

LayerTypes image_types() {
  return types;
}

}  // namespace netc::paddle
