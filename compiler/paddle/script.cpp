#include "compiler/paddle/script.h"

#include <algorithm>
#include <cctype>
#include <utility>

#include "ir/messages.h"
#include "ir/registry.h"

namespace netc::paddle {
namespace {

// The language's keywords, and the names that a script may use as more than a variable.
std::unordered_set<std::string> make_reserved() {
  std::unordered_set<std::string> words{"_",
                                        "and",
                                        "as",
                                        "assert",
                                        "def",
                                        "else",
                                        "false",
                                        "for",
                                        "if",
                                        "import",
                                        "in",
                                        "none",
                                        "not",
                                        "or",
                                        "return",
                                        "true",
                                        "with",
                                        "data",
                                        "memory",
                                        "named",
                                        "paddle",
                                        "param_attr",
                                        "beam_search",
                                        "generated_input",
                                        "recurrent_group",
                                        "static_input"};
  for (const auto& [name, definition] : ir::layer_definitions()) {
    words.insert(name);
    for (const ir::FieldDefinition& field : definition.fields) {
      words.insert(field.choices.begin(), field.choices.end());
    }
  }
  for (const std::string element :
       {"dense_vector", "integer_value", "sparse_binary_vector", "sparse_float_vector"}) {
    words.insert({element, element + "_sequence", element + "_sub_sequence"});
  }
  return words;
}

}  // namespace

bool Script::is_free(const std::string& name) const {
  static const std::unordered_set<std::string> reserved = make_reserved();
  return !reserved.contains(name) &&
         std::ranges::none_of(scopes_, [&](const auto& scope) { return scope.contains(name); });
}

std::string Script::new_variable(std::string_view hint) {
  constexpr size_t longest_stem = 80;
  std::string stem(hint.substr(0, longest_stem));
  std::ranges::replace_if(
      stem, [](unsigned char c) { return c > 'z' || std::isalnum(c) == 0; }, '_');
  if (stem.empty() || std::isdigit(stem.front()) != 0) {
    stem.insert(0, "layer_");
  }
  std::string name = stem;
  while (!is_free(name)) {
    name = ir::format("{}_{}", stem, ++last_suffixes_[stem]);
  }
  scopes_.back().insert(name);
  return name;
}

void Script::line(const std::string& text) {
  text_ += (text.empty() ? "" : indentation_) + text + '\n';
  places_.push_back(place_);
}

void Script::statement(const std::string& start, const Expression& value) {
  constexpr size_t line_width = 100;
  for (const std::string& text : value.lines(start, line_width - indentation_.size())) {
    line(text);
  }
}

std::string Script::place_of(int line) const {
  return line >= 1 && std::cmp_less_equal(line, places_.size()) ? places_[line - 1] : "";
}

}  // namespace netc::paddle
