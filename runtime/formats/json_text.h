// Values as JSON text.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "netc/results.h"

namespace netc::runtime {

std::string json_string(std::string_view text);

/// The shortest text that reads back as the same float, or `null` if it is not finite.
void append_json(float value, std::string& text);

/// For each sample, an output's value: its rows, inside a list for each level. A row is a flat
/// list, or a bare number if it has no axes. A per-batch output has a value for each of its own
/// items.
std::vector<std::string> json_values(const Results& results, const Port& port);

/// A line of JSON for each sample. If an output is per batch, one line, with lists of all values.
std::string json_lines(const Results& results);

/// Where and why the text is not JSON. Empty if it is.
std::string json_fault(std::string_view text);

}  // namespace netc::runtime
