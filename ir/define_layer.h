// Defines a layer from its options struct and the function that emits its ops:
//
//   NETC_LAYER(double_it, DoubleIt, "Twice its input.") {
//     Value* x = e.floats(layer.input);
//     return e.ops().plus(x, x);
//   }
//
// This gives the C++ function `netc::double_it`, the `.net` signature and the stored attributes.
#pragma once

#include <string>
#include <type_traits>
#include <utility>

#include "ir/emitter.h"
#include "ir/messages.h"
#include "ir/reflection.h"
#include "ir/registry.h"

namespace netc::ir {

template <class Options, class Result>
bool define(std::string_view name, Role role, std::string_view summary,
            Result (*emit)(Emitter&, const Options&)) {
  std::vector<FieldDefinition> fields = fields_of<Options>();
  std::erase_if(fields, [](const FieldDefinition& field) {
    return field.name == "name" || field.name == "share";
  });
  return register_definition({
      .name = std::string(name),
      .role = role,
      .summary = std::string(summary),
      .fields = std::move(fields),
      .returns_list = std::is_same_v<Result, Values>,
      .emit = [emit](Emitter& emitter,
                     const Call& call) { return Values{emit(emitter, from_call<Options>(call))}; },
  });
}

}  // namespace netc::ir

// NOLINTBEGIN(*-macro-parentheses, *-macro-usage)

/// Registers a definition that has no C++ function. The emitting function's body follows.
#define NETC_DEFINITION(name, Options, role, Result, summary)                       \
  static Result emit_##name(ir::Emitter&, const Options&);                          \
  static const bool name##_defined = ir::define(#name, role, summary, emit_##name); \
  static Result emit_##name(ir::Emitter& e, const Options& layer)

#define NETC_LAYER(name, Options, summary)                         \
  Layer name(const Options& options, std::source_location where) { \
    return add_layer(ir::to_call(#name, options), where).front();  \
  }                                                                \
  NETC_DEFINITION(name, Options, ir::Role::layer, ir::Value*, summary)

#define NETC_PROJECTION(name, Options, summary) \
  Projection name(const Options& options) {     \
    return {ir::to_call(#name, options)};       \
  }                                             \
  NETC_DEFINITION(name, Options, ir::Role::projection, ir::Value*, summary)

// NOLINTEND(*-macro-parentheses, *-macro-usage)
