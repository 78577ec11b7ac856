// What only the C++ builder has.
#include <doctest/doctest.h>

#include <format>

#include "netc/error.h"
#include "netc/layers.h"
#include "netc/network.h"
#include "tests/dsl/support.h"

namespace netc::test {
namespace {

// The start that `compile` gives to text.
struct Start {
  Start() { net.output(x); }

  Network net;
  Layer x = net.data("x", dense_vector(4));
  Layer s = net.data("s", dense_vector_sequence(4));
  Layer w = net.data("w", integer_value_sequence(9));
};

TEST_CASE_FIXTURE(Start, "a scope names layers as a call does") {
  for (int index = 0; index < 2; ++index) {
    const Scope scope(net, std::format("block.{}", index));
    const Layer gain = parameter(net, {.shape = {4}, .name = "gain"});
    x = named("out", relu(fc({.input = x, .size = 4})) * gain);
  }
  CHECK(dump(net) == dump(compile(R"(
    for i in range(2) {
      gain = parameter(4, name="block.{i}.gain")
      x = mul(relu(fc(x, 4)), gain, name="block.{i}.out")
    })")));
}

TEST_CASE_FIXTURE(Start, "a lambda is an activation") {
  const auto swish = [](const Layer& z) { return z * sigmoid(z); };
  net.output(fc({.input = x, .size = 3, .act = swish, .name = "y"}));
  CHECK(dump(net) ==
        dump(compile("def swish(z) { return z * sigmoid(z) }\ny = fc(x, 3, swish)\noutput y")));
}

TEST_CASE_FIXTURE(Start, "a step takes a vector, returns several layers, and sets a memory") {
  const auto step = [&](const std::vector<Layer>& inputs) {
    const Memory before = net.memory({.size = 4, .boot_bias = true, .memory_name = "before"});
    const Layer total = named("total", before + inputs[0]);
    before.set_input(total);
    return std::vector{total, net.position()};
  };
  const Layer group = net.recurrent_group({.step = step, .input = {s, w}});
  const auto [a, b] = unpack({"a", "b"}, all_results(group));
  net.output({a, b});
  net.checkpoint_rename("old.*", "*");
  CHECK(dump(net) == dump(compile(R"(
    def step(row, id) {
      before = memory("total", 4, boot_bias=true)
      total = before + row
      return total, position()
    }
    a, b = recurrent_group(step, [s, w])
    output a, b
    checkpoint rename "old.*" "*")")));
}

TEST_CASE_FIXTURE(Start, "library networks are adopted and shared like layers") {
  const Layer first = net.call("simple_gru", {{"input", relu(s)}, {"size", 2}, {"act", "relu"}});
  last_seq({.input = first, .name = "y"});
  net.call("simple_gru2", {{"input", s}, {"size", 2}, {"share", first}, {"name", "z"}});
  CHECK(dump(net) == dump(compile(R"(
    import std.networks
    first = simple_gru(relu(s, name="y.relu"), 2, act=relu, name="y.simple_gru")
    y = last_seq(first)
    z = simple_gru2(s, 2, share=first))")));
}

TEST_CASE_FIXTURE(Start, "an error has the C++ line, and leaves the network as it was") {
  const std::string before = dump(net);
  int line = 0;
  const auto step = [&](const Layer& row) {
    const Layer wide = fc({.input = row, .size = 5, .name = "wide"});
    line = __LINE__ + 1;
    return wide + row;
  };
  try {
    net.recurrent_group({.step = step, .input = s, .name = "y"});
    FAIL("no error");
  } catch (const Error& error) {
    REQUIRE(error.trail().size() == 2);
    CHECK(error.trail()[0].file.ends_with("builder_test.cpp"));
    CHECK(error.trail()[0].line == line);
    CHECK(error.message().ends_with("'y.wide' is float[5] and 'y.input' is float[4]"));
  }
  CHECK(dump(net) == before);
}

TEST_CASE_FIXTURE(Start, "a layer is usable only in its own network and step") {
  Layer escaped;
  const auto step = [&](const Layer& row) { return escaped = named("h", relu(row)); };
  net.recurrent_group({.step = step, .input = s, .name = "y"});
  CHECK(error_of([&] { tanh(escaped); }).starts_with("'y.h' exists only inside its step"));
  CHECK(error_of([&] { net.output(escaped); }).starts_with("'y.h' exists only inside its step"));
  CHECK(error_of([&] { net.recurrent_group({.step = step, .input = {s, s}}); }) ==
        "the step takes 1 layer, but 'input' has 2");

  const Start other;
  CHECK(error_of([&] { x + other.x; }) == "this layer belongs to another network");
  const Layer orphan = Start().x;
  CHECK(error_of([&] { named("y", orphan); }).starts_with("this layer belongs to no network"));
}

TEST_CASE_FIXTURE(Start, "two unnamed layers with parameters need names") {
  net.output(fc({.input = fc({.input = x, .size = 4}), .size = 4}));
  CHECK(error_of([&] { dump(net); }).starts_with("two layers with parameters are named 'fc'"));
}

}  // namespace
}  // namespace netc::test
