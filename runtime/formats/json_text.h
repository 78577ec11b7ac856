// Values as JSON text.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "netc/results.h"

namespace netc::runtime {

std::string json_string(std::string_view text);

/// The shortest text that reads back as the same float, or `null` if it is not finite.
void append_json(float value, std::string& text);

/// One sample of an output: a flat list or an id for each row, inside a list for each level.
void append_json(const Tensor& tensor, const Type& type, std::int64_t sample, std::string& text);

/// A line of JSON for each sample.
std::string json_lines(const Results& results);

}  // namespace netc::runtime
