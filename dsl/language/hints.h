// What to tell someone who writes Python, or Paddle's configuration, out of habit.
//
// Each hint is ready to end a message, as in "; write 'else if'", or is empty.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace netc::dsl {

/// For a line that does not parse.
std::string_view syntax_hint(std::string_view line);
/// For a name that is none of `known`.
std::string name_hint(std::string_view name, std::span<const std::string> known);
/// For an argument that no layer has.
std::string_view argument_hint(std::string_view argument);
/// For `value.name`, where the value has no such member.
std::string_view member_hint(std::string_view name);

}  // namespace netc::dsl
