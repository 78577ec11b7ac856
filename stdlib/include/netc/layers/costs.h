// Costs with one value for each row. `weight` has one float a row; it and `coeff` scale the cost.
#pragma once

#include <optional>
#include <string>

#include "netc/layers/activations.h"

namespace netc {

struct WeightedCost {
  Layer input{};
  Layer label{};
  std::optional<Layer> weight{};
  double coeff = 1;
  std::optional<std::string> name{};
};
Layer square_error_cost(const WeightedCost& options, Caller where = Caller::current());
Layer regression_cost(const WeightedCost& options, Caller where = Caller::current());
/// These take probabilities.
Layer classification_cost(const WeightedCost& options, Caller where = Caller::current());
Layer cross_entropy_cost(const WeightedCost& options, Caller where = Caller::current());

struct Cost {
  Layer input{};
  Layer label{};
  double coeff = 1;
  std::optional<std::string> name{};
};
Layer multi_binary_label_cross_entropy_cost(const Cost& options, Caller where = Caller::current());
Layer huber_classification_cost(const Cost& options, Caller where = Caller::current());
Layer smooth_l1_cost(const Cost& options, Caller where = Caller::current());

struct SelfnormCost {
  Layer input{};
  Layer label{};
  double softmax_selfnorm_alpha = 0.1;
  double coeff = 1;
  std::optional<std::string> name{};
};
Layer cross_entropy_with_selfnorm_cost(const SelfnormCost& options,
                                       Caller where = Caller::current());

struct HuberCost {
  Layer input{};
  Layer label{};
  double delta = 1;
  double coeff = 1;
  std::optional<std::string> name{};
};
Layer huber_regression_cost(const HuberCost& options, Caller where = Caller::current());

struct RankCost {
  Layer left{};
  Layer right{};
  Layer label{};
  std::optional<Layer> weight{};
  double coeff = 1;
  std::optional<std::string> name{};
};
Layer rank_cost(const RankCost& options, Caller where = Caller::current());

Layer sum_cost(const OneInput& options, Caller where = Caller::current());

}  // namespace netc
