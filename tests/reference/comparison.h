// Compares results with recorded ones.
#pragma once

#include <filesystem>
#include <istream>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

namespace netc::testing {

using Json = nlohmann::json;

/// What a folder of tests/data/reference holds, in order.
std::vector<std::filesystem::path> cases_from(const std::string& origin);

/// JSON Lines as an array.
Json read_lines(std::istream& stream);

/// Empty if there is none. A float may be off by 1e-5 + 1e-4 * |expected|, and nothing else may.
std::string first_difference(const Json& actual, const Json& expected, const std::string& path);

}  // namespace netc::testing
