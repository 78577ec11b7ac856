// Finds the layer at which a model departs from a reference, such as tensors saved from PyTorch.
#pragma once

#include <string>
#include <vector>

#include "netc/predictor.h"

namespace netc {

/// The default limit on a difference, as a share of the expected tensor's largest magnitude.
inline constexpr double default_tolerance = 1e-4;

struct LayerComparison {
  std::string layer;
  double largest_difference = 0;  ///< Infinite if the sizes or the offsets differ.
  std::string fault{};            ///< Where and by how much the layer differs. Empty if it agrees.
};

/// Pairs expected tensors with the layers of the same names.
class Expectation {
 public:
  /// Throws if no tensor names a layer that the model computes. With `holds_inputs`, some of the
  /// tensors are the samples to run, so none with the name of a data layer is any other layer.
  Expectation(const Model& model, NamedTensors expected, bool holds_inputs = false);

  /// The layers that have a tensor, in network order.
  const std::vector<std::string>& layers() const { return layers_; }
  /// For each tensor that is not compared, its name and the reason.
  const std::vector<std::string>& left_out() const { return left_out_; }

  /// The samples among the tensors.
  Inputs inputs(const std::vector<Port>& ports) const;

  /// `results` must hold all of `layers()`. Shapes may differ where the numbers of elements agree.
  /// Offsets are compared where a tensor has them, or has `NAME.offsets` beside it.
  std::vector<LayerComparison> compare(const Results& results,
                                       double tolerance = default_tolerance) const;

 private:
  std::vector<Offsets> offsets_of(const std::string& layer) const;

  NamedTensors expected_;
  std::vector<std::string> layers_;
  std::vector<std::string> left_out_;
  std::vector<std::string> unknown_;
};

}  // namespace netc
