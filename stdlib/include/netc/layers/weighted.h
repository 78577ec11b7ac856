// Layers that multiply each row by a weight matrix. Weights are [out, in].
#pragma once

#include <cstdint>
#include <optional>
#include <string>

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

/// Without `select`, it is fc. With it, a row gives a single float for each selected column.
struct SelectiveFc {
  Layers input{};
  Required<std::int64_t> size{};
  std::optional<Layer> select{};  ///< Sparse.
  Activation act = tanh;
  OneOrMore<ParamAttr> param_attr{};
  BiasAttr bias_attr = true;
  std::optional<Layer> share{};
  std::optional<std::string> name{};
};
Layer selective_fc(const SelectiveFc& options, Caller where = Caller::current());

struct TensorProduct {
  Layer a{};
  Layer b{};
  Required<std::int64_t> size{};
  Activation act = linear;
  std::optional<ParamAttr> param_attr{};
  BiasAttr bias_attr = true;
  std::optional<Layer> share{};
  std::optional<std::string> name{};
};
Layer tensor(const TensorProduct& options, Caller where = Caller::current());

struct GatedUnit {
  Layer input{};
  Required<std::int64_t> size{};
  BuiltinActivation act = linear;
  std::optional<ParamAttr> gate_param_attr{};
  BiasAttr gate_bias_attr = true;
  std::optional<ParamAttr> inproj_param_attr{};
  BiasAttr inproj_bias_attr = true;
  std::optional<Layer> share{};
  std::optional<std::string> name{};
};
Layer gated_unit(const GatedUnit& options, Caller where = Caller::current());

struct FactorizationMachine {
  Layer input{};
  Required<std::int64_t> factor_size{};
  Activation act = linear;
  std::optional<ParamAttr> param_attr{};
  std::optional<Layer> share{};
  std::optional<std::string> name{};
};
Layer factorization_machine(const FactorizationMachine& options, Caller where = Caller::current());

}  // namespace netc
