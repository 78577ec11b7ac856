// What people write out of a habit from Python or Paddle either works, or gets a hint.
#include <doctest/doctest.h>

#include <string>
#include <vector>

#include "tests/dsl/support.h"

namespace netc::test {
namespace {

TEST_CASE("data takes its name first, as in Paddle") {
  CHECK(dump(compile("y = data('pixels', dense_vector(4), 2, 2)")) ==
        dump(compile("y = data(type=dense_vector(4), height=2, width=2, name='pixels')")));
}

TEST_CASE("subsequence_input changes nothing") {
  const std::string start =
      "n = data(dense_vector_sub_sequence(2)); y = recurrent_group(last_seq, ";
  CHECK(dump(compile(start + "subsequence_input(n))")) == dump(compile(start + "n)")));
}

TEST_CASE("a def needs no return where its call is a statement") {
  CHECK(output_names(compile("def finish(y) { output y }; finish(s)")) == "x s");
  CHECK(output_names(compile("def nothing() { return }; assert nothing() == none")) == "x");
}

TEST_CASE("a habit that does not work gets its remedy") {
  struct Case {
    std::string text;
    std::string remedy;
  };
  const std::vector<Case> cases{
      {"y = data('a', dense_vector(4), name='b')", "'name' twice"},
      {"y = max(x, 0)", "relu, clip and reduce_max"},
      {"y = min(x)", "reduce_min"},
      {"y = sum(x)", "reduce_sum"},
      {"y = x ** 2", "square"},
      {"def wide(n) { m = 2 * n }; y = mixed(size=wide(2))", "wide ends without a 'return'"},
      {"y = pooling(s, pooling_type=mean)", "must be one of max, avg,"},
      {"y = fc_layer(x, 2)", "did you mean 'fc'?"},
      {"y = maxid_layer(x)", "did you mean 'max_id'?"},
      {"y = fc(x, 2, act=ReluActivation())", "did you mean 'relu'?"},
      {"y = paddle.layer.fc(x, 2)", "need no prefix"},
      {"l = []; l.append(x)", "list += [item]"},
      {"if true { }\nelif false { }", "write 'else if'"},
      {"from std.networks import simple_gru", "write 'import std.networks'"},
      {"import networks", "did you mean 'import std.networks'?"},
      {"import std.networks; y = simple_gru(s, 2, gru_layer_attr=none)", "dropout(...)"},
      {"relu = relu(x); y = fc(relu, 2, act=relu)", "hides the built-in word"},
      {"fc = fc(x, 2); y = fc(fc, 2)", "hides the layer"}};
  for (const auto& [text, remedy] : cases) {
    const std::string message = error_of([&] { compile(text); });
    CHECK_MESSAGE(message.contains(remedy), text, " gave: ", message);
  }
}

}  // namespace
}  // namespace netc::test
