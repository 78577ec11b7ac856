#include "tests/reference/comparison.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "ir/messages.h"

namespace netc::testing {
namespace {

constexpr double absolute_tolerance = 1e-5;
constexpr double relative_tolerance = 1e-4;

bool value_agrees(const Json& actual, const Json& expected) {
  if (expected.is_null()) {  // Paddle's greedy search records no score.
    return actual.is_number();
  }
  if (expected.is_number_float() && actual.is_number()) {
    const auto wanted = expected.get<double>();
    return std::abs(actual.get<double>() - wanted) <=
           absolute_tolerance + (relative_tolerance * std::abs(wanted));
  }
  return actual == expected;
}

}  // namespace

std::vector<std::filesystem::path> cases_from(const std::string& origin) {
  namespace fs = std::filesystem;
  const char* root = std::getenv("NETC_SOURCE_DIR");  // NOLINT(concurrency-mt-unsafe)
  const fs::path folder = fs::path(root != nullptr ? root : ".") / "tests/data/reference" / origin;
  std::vector<fs::path> cases(fs::directory_iterator(folder), fs::directory_iterator{});
  std::ranges::sort(cases);
  return cases;
}

Json read_lines(std::istream& stream) {
  Json lines = Json::array();
  for (std::string line; std::getline(stream, line);) {
    lines.push_back(Json::parse(line));
  }
  return lines;
}

std::string first_difference(const Json& actual, const Json& expected, const std::string& path) {
  if (!expected.is_structured() || actual.type() != expected.type()) {
    return value_agrees(actual, expected)
               ? ""
               : ir::format("{} is {}, not {}", path, actual.dump(), expected.dump());
  }
  if (actual.size() != expected.size()) {
    return ir::format("{} has {} items, not {}", path, actual.size(), expected.size());
  }
  for (const auto& [key, wanted] : expected.items()) {
    const Json& found = actual.at(Json::json_pointer("/" + key));
    std::string difference = first_difference(found, wanted, ir::format("{}[{}]", path, key));
    if (!difference.empty()) {
      return difference;
    }
  }
  return "";
}

}  // namespace netc::testing
