#include <cmath>
#include <numeric>

#include "tests/runtime/support.h"

namespace netc::testing {
namespace {

Model linear(const std::string& rules = "") {
  return parse_network(rules + R"(
    x = data(type=dense_vector(3))
    y = fc(input=x, size=2, act=linear, name="head.out")
    output y)");
}

const Tensor weight(Floats{1, 2, 3, 4, 5, 6}, {2, 3});
const Tensor turned_weight(Floats{1, 4, 2, 5, 3, 6}, {3, 2});
const Tensor bias(Floats{10, 20}, {2});

void check_loaded(const Bundle& bundle) {
  const Results results = Predictor(bundle).run({{"x", Floats{1, 0, -2}}});
  CHECK(floats_of(results["head.out"]) == Floats{5, 12});
}

TEST_SUITE("weights") {
  TEST_CASE("one error lists all that does not fit") {
    const Model model = parse_network(R"(
      x = data(type=dense_vector(3))
      a = fc(input=x, size=2)
      b = fc(input=a, size=1)
      output b)");
    const CompileOptions options{.tensors = {{"a.weight", turned_weight},
                                             {"a.bais", bias},
                                             {"module.b.weight", Tensor(Floats{1, 2})},
                                             {"b.bias", Tensor(Ids{1}, {1})}}};
    CHECK(error_of([&] { compile(model, options); }) ==
          "the weights do not fit the model:\n"
          "  misshapen: 'a.weight' must be [2, 3], but is [3, 2] (the tensors in memory); does it "
          "need a transpose?\n"
          "  integers: 'b.bias' must hold floats (the tensors in memory)\n"
          "  missing: 'a.bias' [2]; did you mean 'a.bais'?\n"
          "  missing: 'b.weight' [1, 2]; did you mean 'module.b.weight'?\n"
          "  surplus: 'a.bais' [2] (the tensors in memory)\n"
          "  surplus: 'module.b.weight' [1, 2] (the tensors in memory)");
  }

  TEST_CASE("a model needs weights or a seed only if it has parameters") {
    CHECK_HAS(error_of([] { compile(linear()); }), "needs weights, or a seed");
    CHECK(compile(parse_network("x = data(type=dense_vector(1))\noutput x")).weights().empty());
  }

  TEST_CASE("prefixes are whole components, and a path may hold colons") {
    const Scratch scratch;
    const std::string file = scratch / "12:30:00.safetensors";
    save_tensors({{"net.weight", weight}, {"net.bias", bias}, {"network.bias", bias}}, file);
    check_loaded(compile(linear(), {.weights = {file + ":net:head.out"}}));
    check_loaded(compile(linear(), {.weights = {file + ":net.:head.out."}}));
    check_loaded(compile(
        linear(), {.weights = {file + ":net.weight:head.out.weight", file + ":network:head.out"}}));
    CHECK_HAS(error_of([&] { compile(linear(), {.weights = {file + ":ne"}}); }),
              "no tensor under the prefix 'ne'");
    CHECK_HAS(error_of([&] {
                compile(linear(),
                        {.weights = {file + ":net:head.out", file + ":network:head.out"}});
              }),
              "repeated: 'head.out.bias'");

    save_tensors({{"out.weight", weight}, {"out.bias", bias}}, file);
    check_loaded(compile(linear(), {.weights = {file + "::head"}}));
    save_tensors({{"m.head.out.weight", weight}, {"m.head.out.bias", bias}}, file);
    check_loaded(compile(linear(), {.weights = {file + ":m"}}));
  }

  TEST_CASE("a model's rules apply to checkpoints in order, and never to a bundle's weights") {
    const Model model = linear(R"(
      checkpoint ignore "*.steps"
      checkpoint rename "*_*/kernel" "*.*.weight"
      checkpoint transpose "*.weight"
    )");
    const Bundle bundle = compile(model, {.tensors = {{"head_out/kernel", turned_weight},
                                                      {"head.out.bias", bias},
                                                      {"adam.steps", Tensor(Ids{9}, {})}}});
    check_loaded(bundle);
    const Scratch scratch;
    bundle.save(scratch / "b");
    check_loaded(Bundle::load(scratch / "b"));
    check_loaded(compile(model, {.weights = {scratch / "b"}}));
  }

  TEST_CASE("a seed fills in what checkpoints lack, and excuses no surplus") {
    const Bundle bundle = compile(linear(), {.tensors = {{"head.out.bias", bias}}, .seed = 3});
    CHECK(floats_of(bundle.weights().at("head.out.bias")) == floats_of(bias));
    CHECK(bundle.weights().at("head.out.weight").shape() == Shape{2, 3});
    CHECK_HAS(error_of([] { compile(linear(), {.tensors = {{"bias", bias}}, .seed = 3}); }),
              "surplus: 'bias'");
  }

  TEST_CASE("fresh weights depend on the seed and the name alone, and follow their initialiser") {
    const auto fresh = [](const std::string& before, const std::string& attributes, unsigned seed) {
      const Model model =
          parse_network(before + "w = parameter(shape=[20000], param_attr=param_attr(" +
                        attributes + "))\noutput w");
      return floats_of(compile(model, {.seed = seed}).weights().at("w"));
    };
    const std::string normal = "initial_mean=3, initial_std=2";
    const Floats values = fresh("", normal, 1);
    CHECK(values == fresh("v = parameter(shape=[5])\noutput v\n", normal, 1));
    CHECK(values != fresh("", normal, 2));
    const double mean = std::accumulate(values.begin(), values.end(), 0.0) / 20000;
    const double square = std::inner_product(values.begin(), values.end(), values.begin(), 0.0);
    CHECK(std::abs(mean - 3) < 0.05);
    CHECK(std::abs(std::sqrt(square / 20000 - mean * mean) - 2) < 0.05);

    // From a separate SplitMix64, in Python's exact integers.
    const Floats uniform = fresh("", "initial_min=-1, initial_max=1", 1);
    CHECK(Floats(uniform.begin(), uniform.begin() + 3) ==
          Floats{-0.180962414F, 0.668173969F, -0.108629152F});
  }
}

}  // namespace
}  // namespace netc::testing
