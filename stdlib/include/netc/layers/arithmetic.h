// Element-wise arithmetic. Shapes broadcast as in NumPy, and a row is repeated over a sequence.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "netc/layers/activations.h"

namespace netc {

struct Arithmetic {
  Operand a{};
  Operand b{};
  std::optional<std::string> name{};
};
Layer add(const Arithmetic& options, Caller where = Caller::current());
Layer sub(const Arithmetic& options, Caller where = Caller::current());
Layer mul(const Arithmetic& options, Caller where = Caller::current());
Layer div(const Arithmetic& options, Caller where = Caller::current());

Layer operator+(const Operand& a, const Operand& b);
Layer operator-(const Operand& a, const Operand& b);
Layer operator*(const Operand& a, const Operand& b);
Layer operator/(const Operand& a, const Operand& b);
Layer operator-(const Operand& a);

struct Weighted {
  Layer input{};
  Layer weight{};
  std::optional<std::string> name{};
};
Layer scaling(const Weighted& options, Caller where = Caller::current());

Layer power(const Weighted& options, Caller where = Caller::current());

struct Interpolation {
  Layers input{};  ///< Two.
  Layer weight{};
  std::optional<std::string> name{};
};
Layer interpolation(const Interpolation& options, Caller where = Caller::current());

struct SlopeIntercept {
  Layer input{};
  double slope = 1;
  double intercept = 0;
  std::optional<std::string> name{};
};
Layer slope_intercept(const SlopeIntercept& options, Caller where = Caller::current());

struct Clip {
  Layer input{};
  Required<double> min{};
  Required<double> max{};
  std::optional<std::string> name{};
};
Layer clip(const Clip& options, Caller where = Caller::current());

struct ScaleShift {
  Layer input{};
  std::optional<ParamAttr> param_attr{};
  BiasAttr bias_attr = true;
  std::optional<Layer> share{};
  std::optional<std::string> name{};
};
Layer scale_shift(const ScaleShift& options, Caller where = Caller::current());

struct Prelu {
  Layer input{};
  std::int64_t partial_sum = 1;  ///< So many neighbouring elements share a slope.
  std::optional<bool>
      channel_shared{};  ///< In place of that: one slope in all, or one for each channel.
  std::optional<std::int64_t> num_channels{};
  std::optional<ParamAttr> param_attr{};
  std::optional<Layer> share{};
  std::optional<std::string> name{};
};
Layer prelu(const Prelu& options, Caller where = Caller::current());

}  // namespace netc
