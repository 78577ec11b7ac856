// The names that every file knows: layers, forms, words, and functions of plain values.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "dsl/language/value.h"
#include "ir/registry.h"

namespace netc::dsl {

/// A `Builtin`, or the string for a word such as `avg`.
std::optional<Value> find_builtin(std::string_view name);
std::vector<std::string> builtin_names();

struct PlainFunction {
  std::string_view name;
  size_t least_arguments;
  size_t most_arguments;
  Value (*run)(std::span<const Value> arguments);
};

/// Null if there is none. `sqrt` and its like are also layers, and are plain only on a number.
const PlainFunction* find_plain_function(std::string_view name);

/// What a layer type or a form takes, and what its call is.
struct Callee {
  std::span<const ir::FieldDefinition> fields;
  /// Otherwise its call is a value for another call.
  bool makes_layer;
  bool takes_step;
};

std::optional<Callee> find_callee(std::string_view name);

}  // namespace netc::dsl
