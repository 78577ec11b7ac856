// Object detection. A box is [xmin, ymin, xmax, ymax], in units of the image.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "netc/layers/activations.h"

namespace netc {

struct Priorbox {
  Layer input{};  ///< Only the extents of this feature map and of the image count.
  Layer image{};
  OneOrMore<double> aspect_ratio{};
  Required<OneOrMore<double>> variance{};
  Required<OneOrMore<double>> min_size{};
  OneOrMore<double> max_size{};
  std::optional<std::string> name{};
};
Layer priorbox(const Priorbox& options, Caller where = Caller::current());

struct MultiboxLoss {
  Layers input_loc{};
  Layers input_conf{};
  Layer priorbox{};
  Layer label{};  ///< A sequence of [class, box, difficult].
  Required<std::int64_t> num_classes{};
  double overlap_threshold = 0.5;
  double neg_pos_ratio = 3;
  double neg_overlap = 0.5;
  std::int64_t background_id = 0;
  std::optional<std::string> name{};
};
Layer multibox_loss(const MultiboxLoss& options, Caller where = Caller::current());

struct DetectionOutput {
  Layers input_loc{};
  Layers input_conf{};
  Layer priorbox{};
  Required<std::int64_t> num_classes{};
  double nms_threshold = 0.45;
  std::int64_t nms_top_k = 400;  ///< For this and the next, 0 or less means all.
  std::int64_t keep_top_k = 200;
  double confidence_threshold = 0.01;
  std::int64_t background_id = 0;
  std::optional<std::string> name{};
};
Layer detection_output(const DetectionOutput& options, Caller where = Caller::current());

struct RoiPool {
  Layer input{};
  /// [x1, y1, x2, y2] in the sample's own image, or five floats, the first an image of the batch.
  Layer rois{};
  Required<std::int64_t> pooled_width{};
  Required<std::int64_t> pooled_height{};
  Required<double> spatial_scale{};
  std::optional<std::int64_t> num_channels{};
  std::optional<std::string> name{};
};
Layer roi_pool(const RoiPool& options, Caller where = Caller::current());

}  // namespace netc
