// Every file ends, in a model or in an error.
#include <doctest/doctest.h>

#include <random>
#include <string>
#include <utility>
#include <vector>

#include "dsl/files.h"
#include "ir/config.h"
#include "netc/source.h"
#include "tests/dsl/support.h"

namespace netc::test {
namespace {

std::string repeat(const std::string& text, int count) {
  std::string result;
  for (int round = 0; round < count; ++round) {
    result += text;
  }
  return result;
}

TEST_CASE("what would exhaust the stack, the memory or the time is refused") {
  const int many = 100'000;
  const std::string grow = "a = [1]\nfor i in range(1000) ";
  const std::vector<std::pair<std::string, std::string>> cases{
      {"a = " + repeat("(", many), "brackets and blocks nest deeper"},
      {repeat("(", many), "brackets and blocks nest deeper"},
      {"a = " + repeat("-", many) + "1", "brackets and blocks nest deeper"},
      {"a = " + repeat("not ", many) + "1", "brackets and blocks nest deeper"},
      {"a = " + repeat("2 ** ", many) + "1", "brackets and blocks nest deeper"},
      {"a = " + repeat("\"{", many), "brackets and blocks nest deeper"},
      {repeat("if true {", many), "brackets and blocks nest deeper"},
      {"def f() { return " + repeat("[", 55) + "f()" + repeat("]", 55) + " }\nf()",
       "together nest deeper"},
      {"def f(x) { return fc(x, 4, act=f) }\nf(x)", "calls nest deeper"},
      {"def f(x) { return recurrent_group(f, s) }\nf(x)", "steps nest deeper"},
      {"a = range(500000)\nfor i in a { b = a + [] }", "limit of 10000000 steps"},
      {grow + "{ a = [a] }", "lists and maps nest deeper"},
      {grow + "{ a = [a, a] }", "limit of 1000000 items"},
      {grow + "{ a += a }", "limit of 1000000 items"},
      {"a = [1] * 10 ** 15", "limit of 1000000 items"},
      {"a = 'x'\nfor i in range(99) { a = '{a}{a}' }", "longer than the limit"},
      {"relu(x, name='{range(999)}')", "longer than 1024 bytes"},
      {"a = data(dense_vector(65536))\nfor i in range(9) { split(a, 65536) }",
       "limit of 250000 layers"},
  };
  for (const auto& [text, expected] : cases) {
    const std::string message = error_of([&statements = text] { compile(statements); });
    INFO(message);
    CHECK(message.contains(expected));
  }
}

TEST_CASE("long chains are not deep") {
  const std::string text = "assert 0" + repeat(" + 1", 50'000) + " == 50000\nif false {}" +
                           repeat(" else if false {}", 10'000) + R"(
    all = []
    for i in range(5000) {
      x = fc(x, 4, name="layer.{i}")
      all += [x]
    })";
  CHECK(compile(text).config->parameters_size() == 10'000);
}

TEST_CASE("a damaged file gives a model or an error with a place") {
  const std::string original = dsl::read_file(source_dir() / "examples/seq2seq/seq2seq.net");
  std::mt19937 random(1);  // NOLINT(*-random-generator-seed)
  for (int round = 0; round < 300; ++round) {
    std::string text = original;
    const std::string piece = original.substr(random() % original.size(), random() % 12);
    text.replace(random() % text.size(), random() % 12, piece);
    INFO(text);
    try {
      CHECK(parse_network(text).config->layers_size() > 0);
    } catch (const Error& error) {
      CHECK(!error.trail().empty());
    }
  }
}

}  // namespace
}  // namespace netc::test
