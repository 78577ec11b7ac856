// The calls that give a network its structure. They are not in the registry, as they emit no ops.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/registry.h"
#include "netc/call.h"
#include "netc/type.h"

namespace netc::dsl {

struct Form {
  enum class Kind : std::uint8_t {
    layer,
    loop,      ///< A layer that also takes a step function.
    argument,  ///< Its call is a value for another call.
  };

  std::string name;
  Kind kind;
  std::string summary;
  std::string shapes;
  /// In positional order.
  std::vector<ir::FieldDefinition> fields;
  /// The first so many fields are of no `FieldKind`, so the builder checks them itself.
  size_t special_fields = 0;
  /// For a type of data, such as `dense_vector`, all but its size.
  std::optional<Type> data_type{};
};

std::span<const Form> forms();
/// Null if there is none.
const Form* find_form(std::string_view name);

/// `ir::check_call`, for a form as well as for a registered definition.
Call checked(const Call& call);

/// An argument of a checked call.
template <class T>
std::optional<T> option(const Call& call, std::string_view name) {
  const T* value = std::get_if<T>(call.find(name));
  return value != nullptr ? std::optional(*value) : std::nullopt;
}

template <class T>
const T& required(const Call& call, std::string_view name) {
  return std::get<T>(*call.find(name));
}

/// An integer argument that must be a valid size.
std::int64_t size_argument(const Call& call, std::string_view name);

}  // namespace netc::dsl
