// Defines a layer from its options struct and the function that emits its ops:
//
//   NETC_FAMILY("Arithmetic");
//
//   NETC_LAYER(double_it, DoubleIt, "x + x", "[...] → the same") {
//     Value* x = e.floats(layer.input);
//     return e.ops().plus(x, x);
//   }
//
// This gives the C++ function `netc::double_it`, the `.net` signature, the stored attributes, and
// an entry in the layer reference with that formula and those shapes.
#pragma once

#include <string>
#include <type_traits>
#include <utility>

#include "ir/emitter.h"
#include "ir/messages.h"
#include "ir/reflection.h"
#include "ir/registry.h"

namespace netc::ir {

struct Description {
  const char* name;
  Role role;
  const char* family;
  const char* summary;
  const char* shapes;
};

/// A definition that lacks only its functions. The builder sees to `name` and `share`.
LayerDefinition describe_layer(const Description& description, std::vector<FieldDefinition> fields);

template <class Options, class Result>
bool define(const Description& description, Result (*emit)(Emitter&, const Options&)) {
  LayerDefinition definition = describe_layer(description, fields_of<Options>());
  definition.returns_list = std::is_same_v<Result, Values>;
  definition.emit = [emit](Emitter& emitter, const Call& call) {
    return Values{emit(emitter, from_call<Options>(call))};
  };
  return register_definition(std::move(definition));
}

}  // namespace netc::ir

// NOLINTBEGIN(*-macro-parentheses, *-macro-usage)

/// The heading under which the reference lists the definitions of this source file.
#define NETC_FAMILY(heading) static constexpr const char* family = heading

/// Registers a definition that has no C++ function. The emitting function's body follows.
#define NETC_DEFINITION(name, Options, role, Result, summary, shapes)  \
  static Result emit_##name(ir::Emitter&, const Options&);             \
  static const bool name##_defined =                                   \
      ir::define({#name, role, family, summary, shapes}, emit_##name); \
  static Result emit_##name(ir::Emitter& e, const Options& layer)

#define NETC_LAYER(name, Options, summary, shapes)                 \
  Layer name(const Options& options, std::source_location where) { \
    return add_layer(ir::to_call(#name, options), where).front();  \
  }                                                                \
  NETC_DEFINITION(name, Options, ir::Role::layer, ir::Value*, summary, shapes)

#define NETC_PROJECTION(name, Options, summary, shapes) \
  Projection name(const Options& options) {             \
    return {ir::to_call(#name, options)};               \
  }                                                     \
  NETC_DEFINITION(name, Options, ir::Role::projection, ir::Value*, summary, shapes)

// NOLINTEND(*-macro-parentheses, *-macro-usage)
