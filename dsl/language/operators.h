// The operators.
#pragma once

#include <array>
#include <string_view>

#include "dsl/language/value.h"

namespace netc::dsl {

/// With a layer on either side, an operator is a call of the layer `type` with `a` and `b`.
struct LayerOperator {
  std::string_view symbol;
  std::string_view type;
};

inline constexpr std::array<LayerOperator, 4> layer_operators{
    {{"+", "add"}, {"-", "sub"}, {"*", "mul"}, {"/", "div"}}};

/// + - * / // % **, on anything but layers.
Value arithmetic(std::string_view op, const Value& a, const Value& b);
/// == != < <= > >= in, and `not in`.
bool compare(std::string_view op, const Value& a, const Value& b);

Value item_at(const Value& container, const Value& index);
/// Bounds that are `none` take their defaults, as in Python.
Value slice(const Value& container, const Value& start, const Value& stop, const Value& step);

/// Throws unless the number is finite.
Value finite(double number, std::string_view operation);

}  // namespace netc::dsl
