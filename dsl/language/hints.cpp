#include "dsl/language/hints.h"

#include <algorithm>
#include <cctype>
#include <map>

#include "ir/messages.h"

namespace netc::dsl {
namespace {

using Hints = std::map<std::string_view, std::string_view>;

constexpr std::string_view layer_attr_hint =
    "; put the layer in dropout(...) or gradient_filter(...) instead";

std::string_view hint_in(const Hints& hints, std::string_view key) {
  const auto found = hints.find(key);
  return found == hints.end() ? "" : found->second;
}

// Paddle's fc_layer, maxid_layer, ReluActivation and ParamAttr meet netc's names in this form.
std::string bare(std::string_view name) {
  std::string letters;
  for (const unsigned char character : name) {
    if (character != '_') {
      letters += static_cast<char>(std::tolower(character));
    }
  }
  for (const std::string_view suffix : {"layer", "activation", "pooling"}) {
    if (letters.size() > suffix.size() && letters.ends_with(suffix)) {
      return letters.substr(0, letters.size() - suffix.size());
    }
  }
  return letters;
}

}  // namespace

std::string_view syntax_hint(std::string_view line) {
  static const Hints hints{{"elif", "; write 'else if'"},
                           {"from", "; write 'import std.networks', which brings in all its names"},
                           {"while", "; the only loop is 'for ... in'"}};
  constexpr std::string_view blanks = " \t";
  if (line.contains("} elif") || line.contains("}elif")) {
    return hints.at("elif");
  }
  line.remove_prefix(std::min(line.find_first_not_of(blanks), line.size()));
  return hint_in(hints, line.substr(0, line.find_first_of(" \t(")));
}

std::string name_hint(std::string_view name, std::span<const std::string> known) {
  if (name == "ExtraAttr" || name == "ExtraLayerAttribute") {
    return std::string(layer_attr_hint);
  }
  const auto same = std::ranges::find(known, bare(name), bare);
  return same != known.end() ? ir::format("; did you mean '{}'?", *same)
                             : ir::suggestion(name, known);
}

std::string_view argument_hint(std::string_view argument) {
  return argument.ends_with("layer_attr") ? layer_attr_hint : "";
}

std::string_view member_hint(std::string_view name) {
  constexpr std::string_view unqualified = "; layers and words need no prefix, as in fc(act=relu)";
  static const Hints hints{{"append", "; write 'list += [item]'"},
                           {"extend", "; write 'list += items'"},
                           {"items", "; write items(map)"},
                           {"keys", "; a 'for' over a map visits its keys"},
                           {"values", "; write values(map)"},
                           {"format", R"(; put the values in the string, as in "layer.{i}")"},
                           {"layer", unqualified},
                           {"activation", unqualified},
                           {"data_type", unqualified}};
  return hint_in(hints, name);
}

}  // namespace netc::dsl
