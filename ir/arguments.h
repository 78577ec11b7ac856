// Checks the arguments of a call against its definition.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "ir/registry.h"
#include "netc/call.h"

namespace netc::ir {

/// Returns the call in its one canonical form: every field, in order, with defaults filled in and
/// values converted as `FieldKind` says. `none` asks for the default. Throws `ArgumentError`.
Call check_call(const Call& call);
/// The same for a call that is not in the registry.
Call check_call(const Call& call, std::span<const FieldDefinition> fields);

/// "the integer 3", "a layer", "a list": what a message says was found.
std::string describe(const Argument& argument);

/// The layers that a call reads, in order, those of its projections included.
std::vector<Layer> layers_in(const Call& call);

}  // namespace netc::ir
