// Runs the recordings of tests/data/reference/layers: every layer, against PyTorch.
#include <doctest/doctest.h>

#include <fstream>
#include <functional>
#include <ranges>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "netc/predictor.h"
#include "netc/samples.h"
#include "netc/source.h"
#include "tests/reference/comparison.h"

namespace netc::testing {
namespace {

Tensor tensor_of(const Json& nested) {
  Shape shape;
  Json items = Json::array({nested});
  while (items.front().is_array()) {
    shape.push_back(std::ssize(items.front()));
    Json inner = Json::array();
    for (const Json& item : items) {
      inner.insert(inner.end(), item.begin(), item.end());
    }
    items = std::move(inner);
  }
  return {items.get<std::vector<float>>(), shape};
}

Json grouped(const Json& items, const Offsets& offsets) {
  Json groups = Json::array();
  for (const auto [begin, end] : offsets | std::views::pairwise) {
    groups.push_back(Json::array_t(items.begin() + begin, items.begin() + end));
  }
  return groups;
}

// With a list for each axis, so that a comparison checks the shape too.
Json nested_lists(const Tensor& tensor) {
  Json items = tensor.element() == Element::f32 ? Json(tensor.values()) : Json(tensor.ids());
  for (const auto extent : tensor.shape() | std::views::drop(1) | std::views::reverse) {
    Offsets offsets{0};
    while (offsets.back() < std::ssize(items)) {
      offsets.push_back(offsets.back() + static_cast<int>(extent));
    }
    items = grouped(items, offsets);
  }
  for (const Offsets& level : tensor.offsets() | std::views::reverse) {
    items = grouped(items, level);
  }
  return items;
}

// Three sequences of the same items: all but the last, none, and the last.
Json as_sequences(const Json& items) {
  const auto count = static_cast<int>(items.size());
  return grouped(items, {0, count - 1, count - 1, count});
}

Json samples_as_sequences(const Json& samples) {
  Json result = Json::array();
  for (const auto& input : samples.front().items()) {
    Json column;
    for (const Json& sample : samples) {
      column.push_back(sample.at(input.key()));
    }
    for (size_t index = 0; const Json& sequence : as_sequences(column)) {
      result[index++][input.key()] = sequence;
    }
  }
  return result;
}

Json run(const Predictor& predictor, const Json& samples, std::int64_t batch_size) {
  std::stringstream lines;
  for (const Json& sample : samples) {
    lines << sample << '\n';
  }
  Json results = Json::array();
  const auto reader = SampleReader::open(lines, "samples", predictor.signature().inputs);
  while (const auto batch = reader->next(batch_size)) {
    const Json lists = nested_lists(predictor.run(*batch)["y"]);
    results.insert(results.end(), lists.begin(), lists.end());
  }
  return results;
}

void check_network(const std::string& network, const Json& recording, const Json& samples,
                   const Json& expected) {
  CompileOptions options;
  for (const auto& [name, weight] : recording.at("weights").items()) {
    options.tensors.emplace(name, tensor_of(weight));
  }
  const Bundle bundle = compile(parse_network(network), options);
  for (const bool optimize : {true, false}) {
    CAPTURE(optimize);
    const Predictor predictor(bundle, {.optimize = optimize});
    CHECK_EQ(first_difference(run(predictor, samples, std::ssize(samples)), expected, "batch"), "");
    if (!recording.at("spans_batch").get<bool>()) {
      CHECK_EQ(first_difference(run(predictor, samples, 1), expected, "alone"), "");
    }
  }
}

void for_each_recording(const std::function<void(const Json&)>& check) {
  const auto families = cases_from("layers");
  REQUIRE_FALSE(families.empty());
  for (const auto& family : families) {
    std::ifstream file(family);
    for (const Json& recording : read_lines(file)) {
      INFO(recording.at("name").get<std::string>());
      check(recording);
    }
  }
}

TEST_CASE("each layer computes what PyTorch does") {
  for_each_recording([](const Json& recording) {
    CHECK_NOTHROW(check_network(recording.at("network"), recording, recording.at("samples"),
                                recording.at("expected")));
  });
}

TEST_CASE("each layer does the same in a group's step, and over one more level of sequence") {
  for_each_recording([](const Json& recording) {
    for (const std::string network : recording.at("deeper_networks")) {
      INFO(network);
      CHECK_NOTHROW(check_network(network, recording, samples_as_sequences(recording.at("samples")),
                                  as_sequences(recording.at("expected"))));
    }
  });
}

}  // namespace
}  // namespace netc::testing
