// Every network in examples/ compiles, runs, and is in that folder's README.
#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "netc/source.h"
#include "tests/engine/support.h"

namespace netc::test {
namespace {

namespace fs = std::filesystem;
using Settings = std::map<std::string, std::string>;

fs::path examples_folder() {
  return source_folder() / "examples";
}

std::vector<fs::path> examples() {
  std::vector<fs::path> files;
  for (const auto& entry : fs::recursive_directory_iterator(examples_folder())) {
    if (entry.path().extension() == ".net") {
      files.push_back(entry.path().lexically_relative(examples_folder()));
    }
  }
  REQUIRE_FALSE(files.empty());
  std::ranges::sort(files);
  return files;
}

// An untrained search seldom ends before its greatest length.
Settings quick_settings(const fs::path& example) {
  if (example == "book/translation.net") {
    return {{"vocabulary", "300"}, {"embed", "24"}, {"hidden", "40"}, {"max_length", "6"}};
  }
  return {};
}

// Three samples. Their sequences have the same lengths in every input.
Tensor random_input(const Type& type, std::mt19937& random) {
  const std::array<std::vector<Offsets>, 3> layouts{
      {{}, {{0, 4, 5, 12}}, {{0, 2, 3, 6}, {0, 4, 5, 12, 14, 17, 18}}}};
  const std::vector<Offsets>& offsets = layouts.at(type.depth());
  const int rows = offsets.empty() ? 3 : offsets.back().back();
  if (type.element == Element::f32) {
    return {random_floats(rows * type.size(), random), {rows, type.size()}, offsets};
  }
  SparseRows one_each;
  for (int row = 1; row <= rows; ++row) {
    one_each.starts.push_back(row);
    one_each.columns.push_back(static_cast<int>(random() % type.range));
  }
  return type.element == Element::i32 ? Tensor(one_each.columns, {rows}, offsets)
                                      : Tensor(one_each, offsets);
}

// Its outputs, and its cost if it has one.
RunOptions everything(const Predictor& predictor, const Model& model) {
  RunOptions options;
  for (const Port& port : predictor.signature().outputs) {
    options.outputs.push_back(port.name);
  }
  if (print_network(model).contains("minimize")) {
    options.outputs.emplace_back("cost");
  }
  return options;
}

void compare_with_unoptimized(const Model& model) {
  const Bundle bundle = compile(model, {.seed = 1});
  const Predictor optimized(bundle);
  const RunOptions options = everything(optimized, model);
  std::mt19937 random(1);  // NOLINT(cert-msc*, bugprone-random-generator-seed)
  Inputs inputs;
  for (const Port& port : optimized.signature(options.outputs).inputs) {
    inputs.emplace(port.name, random_input(port.type, random));
  }
  const Results actual = optimized.run(inputs, options);
  const Results expected = Predictor(bundle, {.optimize = false}).run(inputs, options);
  for (const std::string& name : options.outputs) {
    CAPTURE(name);
    CHECK_EQ(actual[name].samples(), 3);
    CHECK_EQ(difference(actual[name], expected[name], 1e-4), "");
    if (actual[name].element() == Element::f32) {
      CHECK(std::ranges::all_of(actual[name].values(), [](float x) { return std::isfinite(x); }));
    }
  }
}

TEST_CASE("each example compiles, and gives the same results by default and at -O0") {
  for (const fs::path& example : examples()) {
    SUBCASE(example.c_str()) {
      const fs::path file = examples_folder() / example;
      check(load_network(file));
      compare_with_unoptimized(load_network(file, {.settings = quick_settings(example)}));
    }
  }
}

// Their weights are too large to record. `./dev bench --layers vgg` compares both with PyTorch.
TEST_CASE("the library's VGG networks compile and run") {
  check(parse_network(R"(
    import std.networks
    classes = vgg_16_network(data(type=dense_vector(3 * 224 * 224), name="image"), num_channels=3)
    assert classes.shape == [1000]
    output classes)"));
  compare_with_unoptimized(parse_network(R"(
    import std.networks
    image = data(type=dense_vector(3 * 20 * 20))
    classes = small_vgg(image, num_channels=3, num_classes=10)
    output classes)"));
}

TEST_CASE("the README lists each example") {
  std::ifstream file(examples_folder() / "README.md");
  const std::string readme(std::istreambuf_iterator<char>(file), {});
  for (const fs::path& example : examples()) {
    CHECK_MESSAGE(readme.contains("(" + example.string() + ")"), example);
  }
}

}  // namespace
}  // namespace netc::test
