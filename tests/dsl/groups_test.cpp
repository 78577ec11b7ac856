// Data, groups, memories, searches, and the networks made of them.
#include <doctest/doctest.h>

#include <algorithm>

#include "ir/config.h"
#include "tests/dsl/support.h"

namespace netc::test {
namespace {

std::string remembered_by(const Model& model, std::string_view memory) {
  const ir::LayerIndex index(*model.config);
  const proto::Reference& target = index.layer(index.named(memory).id()).remembered();
  return ir::output_name(index.layer(target.layer()), target.output());
}

TEST_CASE("data layers have the declared types") {
  const Model model = compile(R"(
    image = data(dense_array(24), height=2, width=4)
    book = data(integer_value_sub_sequence(7)))");
  CHECK(type_of(model, "image") == "float[3, 2, 4]");
  CHECK(type_of(model, "book") == "nested<id[7]>");
}

TEST_CASE("a stepped input loses a level, a static one keeps it, and a result gains one") {
  const Model model = compile(R"(
    gain = parameter(3)
    def step(row, id, plain, whole) {
      assert [row.depth, id.depth, plain.depth, whole.depth] == [0, 0, 0, 1]
      return row, id, plain, whole, gain, position(), position(size=5)
    }
    a, b, c, d, e, f, g = recurrent_group(step, [s, w, x, static_input(s)], reverse=true))");
  CHECK(type_of(model, "a") == "sequence<float[4]>");
  CHECK(type_of(model, "b") == "sequence<id[9]>");
  CHECK(type_of(model, "c") == "sequence<float[4]>");
  CHECK(type_of(model, "d") == "nested<float[4]>");
  CHECK(type_of(model, "e") == "sequence<float[3]>");
  CHECK(type_of(model, "f") == "sequence<float[1]>");
  CHECK(type_of(model, "g") == "sequence<id[5]>");
  CHECK(layer_names(model) == "x s w gain a.input0 a.input1 a.position a.position a");
}

TEST_CASE("a memory names any variable or name of its step") {
  const Model model = compile(R"(
    def twice(x) {
      part = x * 2
      return relu(part)
    }
    def step(row) {
      of_argument = memory("row", 4)
      of_memory = memory("of_argument", 4)
      of_name = memory("given", 4)
      of_piece = memory("right", 2)
      of_result = memory("result", 4)
      of_part = memory("result.part", 4)
      of_last = memory("h", 4)
      h = relu(row, name="given")
      left, right = split(h, 2)
      result = twice(h)
      h = tanh(h)
      return h
    }
    y = recurrent_group(step, s))");
  CHECK(remembered_by(model, "y.of_argument") == "y.input");
  CHECK(remembered_by(model, "y.of_memory") == "y.of_argument");
  CHECK(remembered_by(model, "y.of_name") == "y.given");
  CHECK(remembered_by(model, "y.of_piece") == "y.right");
  CHECK(remembered_by(model, "y.of_result") == "y.result");
  CHECK(remembered_by(model, "y.of_part") == "y.result.part");
  CHECK(remembered_by(model, "y.of_last") == "y.h");
}

TEST_CASE("each call of a cell has its own memories, and so has each nested step") {
  const Model model = compile(R"(
    def cell(x) {
      before = memory("h", 4)
      h = x + before
      return h
    }
    def sentence(words) {
      before = memory("h", 4)
      inner = recurrent_group(cell, words)
      low = cell(last_seq(inner))
      h = cell(low)
      return inner
    }
    y = recurrent_group(sentence, data(dense_vector_sub_sequence(4))))");
  CHECK(remembered_by(model, "y.inner.before") == "y.inner.h");
  CHECK(remembered_by(model, "y.low.before") == "y.low");
  CHECK(remembered_by(model, "y.before") == "y.h");
  CHECK(type_of(model, "y") == "nested<float[4]>");
}

TEST_CASE("a memory takes the type of its boot") {
  const Model model = compile(R"(
    image = data(dense_vector(4), height=2, width=2)
    def step(row) {
      shaped = memory("row", boot_layer=image)
      whole = memory("doubled", boot_layer=s)
      doubled = whole * 2
      id = memory("best", size=4, boot_with_const_id=3)
      learned = memory("row", size=4, boot_bias=true, boot_bias_active_type=tanh)
      best = max_id(row)
      return row
    }
    y = recurrent_group(step, s)
    z = recurrent_group(step, y, share=y))");
  CHECK(type_of(model, "y.shaped") == "float[1, 2, 2]");
  CHECK(type_of(model, "y.whole") == "sequence<float[4]>");
  CHECK(type_of(model, "y.id") == "id[4]");
  CHECK(type_of(model, "y.learned") == "float[4]");
  CHECK(model.config->layers(4).name() == "y.learned.boot_bias");
  CHECK(model.config->layers(5).type() == "tanh");
  CHECK(parameter_names(model) == "y.learned.boot_bias");
  CHECK(model.config->parameters(0).initializer().spread() == 0);
}

TEST_CASE("a search names its table either way, and reads no embedding") {
  const std::string search = R"(
    words = embedding(w, 4)
    def next(word, context) { return fc([word, context], 9, act=softmax) }
    y = beam_search(next, bos_id=0, eos_id=1, beam_size=2, input=[generated_input()";
  const Model model = compile(search + "embedding=words), x])");
  CHECK(dump(model) == dump(compile(search + "9, 'words.weight', 4), static_input(x)])")));
  CHECK(type_of(model, "y") == "nested<id[9]>");
  CHECK(type_of(model, "y.scores") == "sequence<float[1]>");
  CHECK(parameters_of(model, "y.generated") == "words.weight");
  CHECK(std::get<std::int64_t>(*ir::call_of(model.config->layers(4)).find("max_length")) == 500);
}

TEST_CASE("a memory is never its own source, but its caller may use its name") {
  const std::string cell = "def cell(x) { h = memory('h', 4); return x + h }\n";
  CHECK(
      type_of(compile(cell + "def step(x) { h = cell(x); return h }; y = recurrent_group(step, s)"),
              "y") == "sequence<float[4]>");
  CHECK(
      error_of([&] { compile(cell + "y = recurrent_group(cell, s)"); }).contains("memory itself"));
}

TEST_CASE("a search refuses a step that plainly gives no probabilities, except by Paddle's rule") {
  const auto error_for = [](const std::string& result, const std::string& rule = "standard") {
    return error_of([&] {
      compile("def next(word) { return " + result +
              " }\ny = beam_search(next, generated_input(4, 'table', 4), 0, 1, 2, rule=" + rule +
              ")");
    });
  };
  for (const char* result : {"fc(word, 4)", "fc(word, 4, linear)", "log_softmax(word)",
                             "log(softmax(word))", "mixed(4, full_matrix_projection(word))"}) {
    CHECK_MESSAGE(error_for(result).contains("act=softmax"), result);
    CHECK(error_for(result, "paddle") == "no error");
  }
  for (const char* result : {"fc(word, 4, sigmoid)", "addto([softmax(word) / 2, softmax(x) / 2])",
                             "identity(fc(word, 4, linear))"}) {
    CHECK(error_for(result) == "no error");
  }
}

TEST_CASE("a group cannot step through rows that span the batch") {
  CHECK(error_of([] { compile("y = recurrent_group(relu, trans(x))"); }).contains("whole batch"));
}

TEST_CASE("the library's networks have their documented types and parameters") {
  struct Case {
    std::string call;
    std::string type;
    std::string parameters;
  };
  const std::string one_way = "y.projected.weight y.weight y.bias";
  const std::string both_ways =
      "y.forward.projected.weight y.forward.weight y.forward.bias y.backward.projected.weight "
      "y.backward.weight y.backward.bias";
  const std::string heads =
      "y.query.weight y.key.weight y.value.weight y.head.0.weights.weight y.head.1.weights.weight";
  for (const auto& [call, type, parameters] : std::vector<Case>{
           {"simple_lstm(s, 3)", "sequence<float[3]>", one_way},
           {"simple_gru(s, 3)", "sequence<float[3]>", one_way},
           {"simple_gru2(s, 3)", "sequence<float[3]>", one_way},
           {"lstmemory_group(s)", "sequence<float[1]>", "y.gates.weight1 y.bias"},
           {"gru_group(concat([s, s, s]), memory_boot=x)", "sequence<float[4]>", "y.weight y.bias"},
           {"bidirectional_lstm(s, 3)", "float[6]", both_ways},
           {"bidirectional_gru(s, 3, return_seq=true)", "sequence<float[6]>", both_ways},
           {"simple_attention(s, s, x)", "float[4]", "y.query.weight y.weights.weight"},
           {"multi_head_attention(x, s, s, 3, 5, 2, 'additive attention')", "float[10]", heads},
           {"multi_head_attention(x, s, s, 3, 5, 2, 'dot-product attention')", "float[10]", heads},
           {"dot_product_attention(s, s, x)", "float[4]", "y.weights.weight"},
       }) {
    const Model model = compile("import std.networks\ny = " + call);
    INFO(call);
    CHECK(type_of(model, "y") == type);
    CHECK(parameter_names(model) == parameters);
  }
}

}  // namespace
}  // namespace netc::test
