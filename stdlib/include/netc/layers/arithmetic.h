// Element-wise arithmetic. Shapes broadcast as in NumPy, and a row is repeated over a sequence.
#pragma once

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

struct Scaling {
  Layer input{};
  Layer weight{};
  std::optional<std::string> name{};
};
Layer scaling(const Scaling& options, Caller where = Caller::current());

struct DotProd {
  Layer input1{};
  Layer input2{};
  std::optional<std::string> name{};
};
Layer dot_prod(const DotProd& options, Caller where = Caller::current());

}  // namespace netc
