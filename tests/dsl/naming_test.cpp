// How layers and parameters get their names, and how parameters are shared.
#include <doctest/doctest.h>

#include "ir/config.h"
#include "tests/dsl/support.h"

namespace netc::test {
namespace {

TEST_CASE("a call in an expression is named by its type under the statement") {
  CHECK(layer_names(compile("y = relu(fc(x, 4)) * 2 + x")) == "x s w y.fc y.relu y.mul y");
  CHECK(layer_names(compile("y = fc(relu(x), 4, name='z')")) == "x s w z.relu z");
  CHECK(layer_names(compile("y = -fc(relu(x), 4, name='z')")) == "x s w z.relu z y");
  CHECK(layer_names(compile("a, b = relu(x), tanh(x)")) == "x s w a b");
  CHECK(layer_names(compile("output relu(tanh(x))")) == "x s w tanh relu");
  CHECK(layer_names(compile("with mixed() as m { m += identity_projection(relu(x)) }")) ==
        "x s w m.relu m");
}

TEST_CASE("a function's layers are under its call, and its result takes the call's name") {
  const Model model = compile(R"(
    def returned(x) { return fc(fc(x, 4), 4, bias_attr=false) }
    def kept(x) {
      inner = returned(x)
      return inner
    }
    def own(x, name) { return fc(x, 4, name=name, bias_attr=false) }
    y = kept(x)
    z = own(x, name="n")
    output y, z)");
  CHECK(parameter_names(model) == "y.inner.fc.weight y.inner.fc.bias y.inner.weight z.n.weight");
  CHECK(output_names(model) == "x y z");
}

TEST_CASE("parts of a list take the names of their variables") {
  const Model model =
      compile("_, b = split(x, 2)\nc = split(x, 4)[2]\nd = split(x, 2)\noutput b, c, d");
  CHECK(output_names(model) == "x b c d d.1");
}

TEST_CASE("a layer keeps its parameters' names under a function as its activation") {
  const Model model = compile(R"(
    def half(x) { return split(x, 2)[0] }
    y = fc(x, 6, act=half)
    z = fc(x, 6, act=layer_norm)
    output y, z)");
  CHECK(parameter_names(model) == "y.weight y.bias z.weight z.bias z.act.weight z.act.bias");
  CHECK(output_names(model) == "x y z");
  CHECK(type_of(model, "y") == "float[3]");
}

TEST_CASE("an unrelated line renames nothing") {
  const std::string line = "y = relu(fc(x, 4))\n";
  CHECK(parameter_names(compile(line)) == "y.fc.weight y.fc.bias");
  CHECK(parameter_names(compile("z = fc(x, 4)\n" + line)) ==
        "z.weight z.bias y.fc.weight y.fc.bias");
}

TEST_CASE("share= matches parameters by their names under the call") {
  const Model model = compile(R"(
    def block(x) {
      gain = parameter(4)
      first = fc(x * gain, 4)
      second = fc(first, 4, share=first)
      return relu(second)
    }
    a = block(x)
    b = block(a, share=a)
    for i in range(2) { c = block(b, share=b) })");
  CHECK(parameter_names(model) == "a.gain a.first.weight a.first.bias");
  CHECK(parameters_of(model, "c.second") == "a.first.weight a.first.bias");
  CHECK(parameters_of(model, "c.gain") == "a.gain");
}

TEST_CASE("parameters are shared by name, whole or in part") {
  const Model model = compile(R"(
    a = fc(x, 4, param_attr=param_attr(name="tied", initial_std=2))
    b = fc(x, 4, param_attr=param_attr(name="tied"))
    words = embedding(w, 4)
    scores = fc(words, 9, share={"weight": "words.weight"}))");
  CHECK(parameter_names(model) == "tied a.bias b.bias words.weight scores.bias");
  CHECK(model.config->parameters(0).initializer().spread() == 2);
  CHECK(parameters_of(model, "scores") == "words.weight scores.bias");
}

TEST_CASE("a layer's spans lead back to the user's line") {
  const Model model = compile("import std.networks\n\n  y = simple_gru2(s, 2)");
  const ir::LayerIndex index(*model.config);
  const std::vector<Location> trail = ir::trail_of(index.layer(index.named("y").id()));
  REQUIRE(trail.size() == 2);
  CHECK(trail[0].file == "std.networks");
  CHECK(trail[1].line == 4);
  CHECK(trail[1].column == 7);
}

}  // namespace
}  // namespace netc::test
