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
  double largest_difference = 0;  ///< Infinite if the sizes differ.
  std::string fault{};            ///< Where and by how much the layer differs. Empty if it agrees.
};

/// Pairs expected tensors with the layers of the same names.
class Expectation {
 public:
  /// Throws if no tensor names a layer that the model computes.
  Expectation(const Model& model, NamedTensors expected);

  /// The layers that have a tensor, in network order.
  const std::vector<std::string>& layers() const { return layers_; }
  /// For each tensor that is not compared, its name and the reason.
  const std::vector<std::string>& left_out() const { return left_out_; }

  /// `results` must hold all of `layers()`. Shapes may differ where the numbers of elements agree.
  std::vector<LayerComparison> compare(const Results& results,
                                       double tolerance = default_tolerance) const;

 private:
  NamedTensors expected_;
  std::vector<std::string> layers_;
  std::vector<std::string> left_out_;
};

}  // namespace netc
