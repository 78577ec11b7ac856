// Runs each folder of tests/data/reference, whose expected values come from outside netc.
#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <format>
#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>
#include <string>
#include <vector>

#include "netc/predictor.h"
#include "netc/samples.h"
#include "netc/source.h"

namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

constexpr double absolute_tolerance = 1e-5;
constexpr double relative_tolerance = 1e-4;

std::vector<fs::path> cases_from(const std::string& origin) {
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

// Empty if there is none.
std::string first_difference(const Json& actual, const Json& expected, const std::string& path) {
  if (!expected.is_structured() || actual.type() != expected.type()) {
    return value_agrees(actual, expected)
               ? ""
               : std::format("{} is {}, not {}", path, actual.dump(), expected.dump());
  }
  if (actual.size() != expected.size()) {
    return std::format("{} has {} items, not {}", path, actual.size(), expected.size());
  }
  for (const auto& [key, wanted] : expected.items()) {
    const Json& found = actual.at(Json::json_pointer("/" + key));
    std::string difference = first_difference(found, wanted, std::format("{}[{}]", path, key));
    if (!difference.empty()) {
      return difference;
    }
  }
  return "";
}

netc::Bundle compile_case(const fs::path& folder, bool optimize) {
  netc::CompileOptions options{.optimize = optimize};
  if (const fs::path weights = folder / "weights.safetensors"; fs::exists(weights)) {
    options.weights = {weights.string()};
  }
  return netc::compile(netc::load_network(folder / "model.net"), options);
}

Json run_in_batches(const netc::Predictor& predictor, const fs::path& input,
                    const netc::RunOptions& options, size_t batch_size) {
  std::stringstream lines;
  const auto reader = netc::SampleReader::open(input, predictor.signature(options.outputs).inputs);
  const auto writer = netc::ResultWriter::open(lines);
  while (const auto batch = reader->next(static_cast<std::int64_t>(batch_size))) {
    writer->write(predictor.run(*batch, options));
  }
  writer->finish();
  return read_lines(lines);
}

void check_case(const fs::path& folder, bool optimize) {
  std::ifstream file(folder / "expected.jsonl");
  const Json expected = read_lines(file);
  netc::RunOptions options;
  for (const auto& output : expected.at(0).items()) {
    options.outputs.push_back(output.key());
  }
  const netc::Predictor predictor(compile_case(folder, optimize));
  for (const size_t batch_size : {expected.size(), 1UZ}) {
    CAPTURE(batch_size);
    const Json actual = run_in_batches(predictor, folder / "input.jsonl", options, batch_size);
    CHECK_EQ(first_difference(actual, expected, "samples"), "");
  }
}

// Each case is a subcase, so `--subcase=NAME` runs it alone.
void check_cases_from(const std::string& origin) {
  const std::vector<fs::path> cases = cases_from(origin);
  REQUIRE_FALSE(cases.empty());
  for (const fs::path& folder : cases) {
    SUBCASE(folder.filename().c_str()) {
      for (const bool optimize : {true, false}) {
        CAPTURE(optimize);
        CHECK_NOTHROW(check_case(folder, optimize));
      }
    }
  }
}

}  // namespace

TEST_CASE("netc computes what Paddle's engine recorded") {
  check_cases_from("paddle");
}

TEST_CASE("netc computes what PyTorch does in float64") {
  check_cases_from("torch");
}

TEST_CASE("the comparison notices a wrong value, id, length or nesting") {
  const auto differs = [](const char* actual) {
    const Json expected = Json::parse(R"({"ids": [20000], "rows": [[1.0, 0.0], []]})");
    return !first_difference(Json::parse(actual), expected, "").empty();
  };
  CHECK_FALSE(differs(R"({"ids": [20000], "rows": [[1.0001, 0.000009], []]})"));
  CHECK(differs(R"({"ids": [20000], "rows": [[1.0002, 0.0], []]})"));
  CHECK(differs(R"({"ids": [20000], "rows": [[1.0, 0.00002], []]})"));
  CHECK(differs(R"({"ids": [20000], "rows": [[1.0, null], []]})"));
  CHECK(differs(R"({"ids": [20001], "rows": [[1.0, 0.0], []]})"));
  CHECK(differs(R"({"ids": [20000], "rows": [[1.0, 0.0]]})"));
  CHECK(differs(R"({"ids": [20000], "rows": [[1.0], [0.0]]})"));
}
