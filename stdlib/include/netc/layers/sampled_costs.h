// Classifiers over many classes that read only a few rows of their weights for each sample.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "netc/layers/activations.h"

namespace netc {

struct Nce {
  Layers input{};
  Layer label{};  ///< Ids, or sparse for several true classes.
  std::optional<std::int64_t> num_classes{};
  std::optional<Layer> weight{};
  std::int64_t num_neg_samples = 10;
  OneOrMore<double> neg_distribution{};  ///< By default, uniform.
  OneOrMore<ParamAttr> param_attr{};
  BiasAttr bias_attr = true;
  std::optional<Layer> share{};
  std::optional<std::string> name{};
};
Layer nce(const Nce& options, Caller where = Caller::current());

struct Hsigmoid {
  Layers input{};
  Layer label{};
  std::optional<std::int64_t> num_classes{};
  bool pad_paths = false;  ///< Adds ln 2 for a class with a short path, as Paddle did.
  OneOrMore<ParamAttr> param_attr{};
  BiasAttr bias_attr = true;
  std::optional<Layer> share{};
  std::optional<std::string> name{};
};
Layer hsigmoid(const Hsigmoid& options, Caller where = Caller::current());

}  // namespace netc
