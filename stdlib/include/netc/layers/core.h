// Layers that work on one row at a time.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "netc/layers/activations.h"

namespace netc {

struct Fc {
  Layers input{};
  Required<std::int64_t> size{};
  Activation act = tanh;
  OneOrMore<ParamAttr> param_attr{};  ///< One for each input.
  BiasAttr bias_attr = true;
  std::optional<Layer> share{};
  std::optional<std::string> name{};
};
Layer fc(const Fc& options, Caller where = Caller::current());

struct Embedding {
  Layer input{};
  Required<std::int64_t> size{};
  std::optional<ParamAttr> param_attr{};
  std::optional<Layer> share{};
  std::optional<std::string> name{};
};
Layer embedding(const Embedding& options, Caller where = Caller::current());

/// A bare weight, whose parameter has the layer's own name.
struct BareParameter {
  Required<OneOrMore<std::int64_t>> shape{};
  std::optional<ParamAttr> param_attr{};
  std::optional<Layer> share{};
  std::optional<std::string> name{};
};
class LayerSink;
/// It has no input through which to find its network, so it takes the network: `parameter(net, …)`.
Layer parameter(LayerSink& network, const BareParameter& options, Caller where = Caller::current());

struct Addto {
  Layers input{};
  Activation act = linear;
  BiasAttr bias_attr = false;
  std::optional<Layer> share{};
  std::optional<std::string> name{};
};
Layer addto(const Addto& options, Caller where = Caller::current());

struct Concat {
  Layers input{};
  Activation act = linear;
  std::optional<std::string> name{};
};
Layer concat(const Concat& options, Caller where = Caller::current());

/// Takes `parts` or `sizes`. An image is split between channels.
struct Split {
  Layer input{};
  std::optional<std::int64_t> parts{};
  OneOrMore<std::int64_t> sizes{};
  std::optional<std::string> name{};
};
std::vector<Layer> split(const Split& options, Caller where = Caller::current());

struct LayerNorm {
  Layer input{};
  double epsilon = 1e-5;
  Activation act = linear;
  std::optional<ParamAttr> param_attr{};
  BiasAttr bias_attr = true;
  std::optional<Layer> share{};
  std::optional<std::string> name{};
};
Layer layer_norm(const LayerNorm& options, Caller where = Caller::current());

struct Dropout {
  Layer input{};
  Required<double> dropout_rate{};
  std::optional<std::string> name{};
};
Layer dropout(const Dropout& options, Caller where = Caller::current());

struct MaxId {
  Layer input{};
  std::optional<std::string> name{};
};
Layer max_id(const MaxId& options, Caller where = Caller::current());

struct ClassificationCost {
  Layer input{};  ///< Probabilities.
  Layer label{};
  std::optional<Layer> weight{};
  std::optional<std::string> name{};
};
Layer classification_cost(const ClassificationCost& options, Caller where = Caller::current());

struct GetOutput {
  Layer input{};
  Required<std::string> arg_name{};
  std::optional<std::string> name{};
};
Layer get_output(const GetOutput& options, Caller where = Caller::current());

}  // namespace netc
