// Object detection.
#include <algorithm>
#include <array>
#include <cmath>

#include "compiler/paddle/translation.h"

namespace netc::paddle {
namespace {

// Paddle's engine knew the extents only of what an image layer made, and took any other map as
// flat.
std::int64_t pixels_of(const Translation& layer, int index) {
  constexpr auto makers = std::to_array<std::string_view>(
      {"batch_norm", "bilinear_interp", "crop", "exconv", "exconvt", "maxout", "norm", "pad",
       "pool", "scale_sub_region", "upsample"});
  const Node& map = *layer.node().inputs.at(index);
  const bool convolves =
      map.config->inputs_size() > 0 && map.config->inputs(0).proj_conf().has_conv_conf();
  const Shape extents = layer.extents_of(index);
  const bool knows =
      map.type == nullptr || convolves || std::ranges::contains(makers, map.type->name);
  return knows && !extents.empty() ? extents[1] * extents[2] : 1;
}

// The inputs from `first` on are the location maps, and then as many confidence maps.
Expression with_maps(const Translation& layer, const char* function, int first) {
  const int count = layer.input_count() - first;
  if (count % 2 != 0) {
    ir::fail("it must have a confidence map for each location map");
  }
  std::array<Expressions, 2> maps;
  for (int index = 0; index < count; ++index) {
    // The location map's extents served for both of a pair.
    const int input = first + index;
    const std::int64_t pixels = pixels_of(layer, first + (index % (count / 2)));
    const Shape own = layer.extents_of(input);
    // netc's layer says what is wrong with a map that those pixels do not divide.
    const bool as_is =
        layer.width(input) % pixels != 0 || (!own.empty() && own[1] * own[2] == pixels);
    maps.at(index / (count / 2))
        .push_back(as_is ? layer.image(input)
                         : layer.input_as(input, {layer.width(input) / pixels, pixels, 1}));
  }
  return call(function, {{"input_loc", one_or_more(maps[0])},
                         {"input_conf", one_or_more(maps[1])},
                         {"priorbox", layer.input(0)}});
}

Expression priorbox(Translation& layer) {
  const PriorBoxConfig& config = layer.link(0).priorbox_conf();
  layer.result().belongs_to_batch = true;
  return call("priorbox", {{"input", layer.image(0)},
                           {"image", layer.image(1)},
                           {"aspect_ratio", list_of(config.aspect_ratio())},
                           {"variance", list_of(config.variance())},
                           {"min_size", list_of(config.min_size())},
                           {"max_size", list_of(config.max_size())}});
}

Expression multibox_loss(Translation& layer) {
  const MultiBoxLossConfig& config = layer.link(0).multibox_loss_conf();
  layer.result().belongs_to_batch = true;
  return with_maps(layer, "multibox_loss", 2)
      .with("label", layer.input(1))
      .with("num_classes", config.num_classes())
      .with("overlap_threshold", config.overlap_threshold())
      .with("neg_pos_ratio", std::floor(config.neg_pos_ratio()))
      .with("neg_overlap", config.neg_overlap())
      .with("background_id", config.background_id());
}

Expression detection_output(Translation& layer) {
  const DetectionOutputConfig& config = layer.link(0).detection_output_conf();
  const Expression found = with_maps(layer, "detection_output", 1)
                               .with("num_classes", config.num_classes())
                               .with("nms_threshold", config.nms_threshold())
                               .with("nms_top_k", config.nms_top_k())
                               .with("keep_top_k", config.keep_top_k())
                               .with("confidence_threshold", config.confidence_threshold())
                               .with("background_id", config.background_id());
  return call("whole_batch", {{"input", layer.define("by_sample", found)}, {"numbered", true}});
}

// A region may have more columns than the five that count.
Expression roi_pool(Translation& layer) {
  constexpr std::int64_t columns = 5;
  const RoiPoolConfig& config = layer.link(0).roi_pool_conf();
  Expression regions = layer.input(1);
  if (layer.width(1) > columns) {
    regions = call("identity_projection", {{"input", regions}, {"size", columns}});
    regions = call("mixed", {{"input", regions}});
  }
  layer.result().belongs_to_batch = true;
  return call("roi_pool", {{"input", layer.image(0)},
                           {"rois", regions},
                           {"pooled_width", config.pooled_width()},
                           {"pooled_height", config.pooled_height()},
                           {"spatial_scale", config.spatial_scale()}});
}

void demand_rows(const Node& /*node*/, Demands& demands) {
  demands.own_depths = row;
}

void demand_boxes(const Node& /*node*/, Demands& demands) {
  demands.own_depths = row;
  demands.inputs[1] = {.depths = sequence, .relation = Relation::unrelated};
}

void demand_regions(const Node& /*node*/, Demands& demands) {
  demands.inputs = {{.depths = row, .relation = Relation::unrelated}, {.usual_depths = row}};
}

constexpr auto types = std::to_array<LayerType>({
    {"detection_output", 3, many, detection_output, demand_rows},
    {"multibox_loss", 4, many, multibox_loss, demand_boxes, LayerType::Finish::plain_cost},
    {"priorbox", 2, 2, priorbox, demand_rows},
    {"roi_pool", 2, 2, roi_pool, demand_regions},
});

}  // namespace

LayerTypes detection_types() {
  return types;
}

}  // namespace netc::paddle
