// What the definitions say about themselves.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "ir/registry.h"

namespace netc::dsl {

/// A layer, a form, or a statement of a file.
struct Entry {
  std::string name;
  std::string family;
  std::string arguments;  ///< "(input, act=tanh)"
  std::string summary;    ///< For a statement, the comment above it, which may have several lines.
  std::string shapes{};
  std::span<const ir::FieldDefinition> fields{};
};

/// All that a network can call: the forms, the layers by family, then the library's networks.
std::vector<Entry> callable_entries();

}  // namespace netc::dsl
