// Sparse rows, random draws, values that span the batch, and positions that come as data.
#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>
#include <set>

#include "ir/messages.h"
#include "netc/source.h"
#include "tests/engine/support.h"

namespace netc::test {
namespace {

Tensor run(const std::string& network, const Inputs& inputs, const PredictorOptions& options = {}) {
  return Predictor(random_bundle(network + "\noutput y\n"), options).run(inputs)["y"];
}

std::string fault_of(const std::string& network, const Inputs& inputs = {}) {
  try {
    run(network, inputs);
  } catch (const Error& error) {
    return error.message();
  }
  return "no error";
}

// About a third of the elements of `dense` stay, and the others become zeros.
SparseRows thin_out(std::vector<float>& dense, std::int32_t width) {
  SparseRows rows;
  for (auto row : dense | std::views::chunk(width)) {
    for (auto [column, value] : std::views::enumerate(row)) {
      value = value > 0.3F ? value : 0;
      if (value != 0) {
        rows.columns.push_back(static_cast<std::int32_t>(column));
        rows.values.push_back(value);
      }
    }
    rows.starts.push_back(static_cast<std::int32_t>(rows.columns.size()));
  }
  return rows;
}

}  // namespace

TEST_SUITE("sparse rows") {
  TEST_CASE("they give what their dense form gives, through groups and selections") {
    const std::string body = R"(_sequence(9))
def step(now) {
  h = fc(input=[now, memory(name="h", size=4), first_seq(x)], size=4)
  return h * factorization_machine(now, factor_size=3)
}
y = recurrent_group(step=step, input=x, reverse=true) + fc(expand(last_seq(x), x), size=4))";
    std::mt19937 random(1);
    const Offsets offsets{0, 3, 3, 10, 11};
    std::vector<float> dense = random_floats(11 * 9, random);
    const Tensor sparse(thin_out(dense, 9), {offsets});
    const Tensor expected =
        run("x = data(type=dense_vector" + body, {{"x", Tensor(dense, {11, 9}, {offsets})}});
    for (const int threads : {1, 2}) {
      const Tensor found = run("x = data(type=sparse_float_vector" + body, {{"x", sparse}},
                               {.threads = threads, .optimize = threads == 2});
      CHECK(difference(found, expected, 1e-5) == "");
    }
  }

  TEST_CASE("a layer that needs dense rows says so") {
    CHECK(fault_of("y = tanh(data(type=sparse_binary_vector(9)))").contains("must be dense"));
  }
}

TEST_SUITE("random draws") {
  const std::string draw = "p = data(type=dense_vector_sequence(4))\n";
  const std::array<float, 4> chances{0.2F, 0, 0.5F, 0.3F};
  const auto sequences = [](int count, int length) {
    const auto rows =
        std::views::repeat(chances, length) | std::views::join | std::ranges::to<std::vector>();
    return Tensor::sequences(std::vector(static_cast<size_t>(count), rows), 4);
  };
  const std::string in_step =
      draw +
      "def step(row) {\n  return sampling_id(row)\n}\ny = recurrent_group(step=step, input=p)";

  TEST_CASE("ids are as frequent as they are probable, in a step too") {
    for (const std::string& network : {draw + "y = sampling_id(p)", in_step}) {
      const Tensor ids = run(network, {{"p", sequences(100, 200)}}, {.seed = 1});
      for (const auto [id, chance] : std::views::enumerate(chances)) {
        const double deviation = std::sqrt(20'000 * chance * (1 - chance));
        CHECK(std::abs(static_cast<double>(std::ranges::count(ids.ids(), id)) -
                       (20'000 * chance)) <= 4 * deviation);
      }
    }
  }

  TEST_CASE("a seed fixes them, whatever the threads and the passes") {
    const Inputs inputs{{"p", sequences(9, 30)}};
    const Tensor first = run(in_step, inputs, {.threads = 1, .optimize = false, .seed = 5});
    CHECK(difference(run(in_step, inputs, {.threads = 3, .seed = 5}), first, 0) == "");
    CHECK(difference(run(in_step, inputs, {.seed = 6}), first, 0) != "");
    CHECK(difference(sample_of(first, 0), sample_of(first, 1), 0) != "");
  }

  TEST_CASE("each step and each layer draws anew from the same probabilities") {
    const std::string network = draw + R"(same = last_seq(p)
def step(row) {
  return [sampling_id(same), sampling_id(same)]
}
y, z = recurrent_group(step=step, input=p)
output y, z)";
    const Results results =
        Predictor(random_bundle(network), {.seed = 1}).run({{"p", sequences(1, 60)}});
    CHECK(std::ranges::to<std::set>(results["y"].ids()).size() == 3);
    CHECK(difference(results["y"], results["z"], 0) != "");
  }
}

TEST_SUITE("values that span the batch") {
  const std::string rows = "x = data(type=dense_vector(2))\n";
  const Tensor three(std::vector<float>{1, 2, 3, 4, 5, 6}, {3, 2});

  TEST_CASE("later layers work on their rows") {
    const Tensor sums =
        run(rows + "y = reduce_sum(trans(x, size=3) + resize(x, size=3))", {{"x", three}});
    CHECK(difference(sums, Tensor(std::vector<float>{15, 27}, {2, 1}), 0) == "");
    CHECK(difference(run(rows + "y = 2 * resize(x, size=2) - x", {{"x", three}}), three, 0) == "");
  }

  TEST_CASE("they cannot be in a step") {
    const std::string group =
        "s = data(type=dense_vector_sequence(2))\ndef step(row) {{\n  return {}\n}}\ny = "
        "recurrent_group(step=step, input=s)";
    const auto step_of = [&](std::string_view result) {
      return ir::vformat(group, std::make_format_args(result));
    };
    CHECK(fault_of(step_of("batch_norm(row, use_global_stats=false)"))
              .contains("cannot be inside a step"));
    CHECK(fault_of(rows + "all = resize(x, size=2)\n" + step_of("relu(all)"))
              .contains("whole batch"));
  }

  TEST_CASE("a batch of the wrong size is an error") {
    CHECK(fault_of(rows + "y = resize(x, size=4)", {{"x", three}})
              .contains("3 rows of 2 floats do not make whole rows of 4"));
    CHECK(fault_of(rows + "y = trans(x, size=2)", {{"x", three}})
              .contains("must have that many rows, but has 3"));
    CHECK(fault_of(rows + "y = resize(x, size=1) + reduce_sum(resize(x, size=2))", {{"x", three}})
              .contains("equally many rows"));
  }
}

TEST_SUITE("positions that come as data") {
  TEST_CASE("none reaches outside its sequence or image") {
    const std::string inputs = R"(s = data(type=dense_vector_sequence(1))
n = data(type=dense_vector_sub_sequence(1))
at = data(type=dense_vector(1))
image = reshape(repeat(at * 0, 4), [1, 2, 2])
y = )";
    const std::vector<float> values{1, 2, 3};
    for (const float position : {3.0F, -2.0F, 0.5F, 1e20F, NAN}) {
      const Inputs given{{"s", Tensor(values, {3, 1}, {{0, 3}})},
                         {"n", Tensor(values, {3, 1}, {{0, 2}, {0, 1, 3}})},
                         {"at", std::vector{position}}};
      for (const auto& [layer, message] :
           {std::pair{"seq_slice(s, starts=at, ends=at)", "no slice"},
            {"sub_nested_seq(n, at)", "no sub-sequence"},
            {"roi_pool(image, repeat(at, 5), 1, 1, 1)", "a region is in image"},
            {"cross_entropy_over_beam(beam_input(s, at, max_id(at)))", "no candidate"}}) {
        INFO(std::string(layer), " at ", position);
        CHECK(fault_of(inputs + layer, given).contains(message));
      }
    }
  }
}

}  // namespace netc::test
