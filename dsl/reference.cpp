// The layer reference, as Markdown.
#include <algorithm>
#include <cctype>
#include <map>
#include <ranges>
#include <set>

#include "dsl/listing.h"
#include "ir/messages.h"
#include "netc/source.h"

namespace netc::dsl {
namespace {

using Entries = std::span<const Entry>;

constexpr std::string_view introduction = R"page(# Layers

<!-- Made from the definitions by: build/netc list layers --markdown > docs/layers.md -->

All that a network can call. Names, arguments and defaults are those of Paddle v2, apart from
[these differences](paddle.md). [The language](language.md#layers) says what all layers have in common, and
how to read the shapes. The networks at the end need their `import`.
)page";

// The text as it is, in a table's cell. What is in backquotes stays code.
std::string cell(std::string_view text) {
  std::string escaped;
  bool is_code = false;
  for (const char character : text) {
    is_code = is_code != (character == '`');
    const bool opens_link = character == '(' && escaped.ends_with(']');
    if (character == '|' || (!is_code && (character == '*' || character == '<' || opens_link))) {
      escaped += '\\';
    }
    escaped += character == '\n' ? ' ' : character;
  }
  return escaped;
}

std::string link_to(const std::string& heading) {
  std::string anchor;
  for (const unsigned char character : heading) {
    if (std::isalnum(character) != 0 || character == ' ' || character == '-') {
      anchor += character == ' ' ? '-' : static_cast<char>(std::tolower(character));
    }
  }
  return ir::format("[{}](#{})", heading, anchor);
}

std::string family_section(Entries family) {
  const bool has_shapes =
      std::ranges::any_of(family, [](const Entry& entry) { return !entry.shapes.empty(); });
  std::string text =
      ir::format("\n## {}\n\n{}\n", family.front().family,
                 has_shapes ? "| Name | Arguments | Computes | Shapes |\n|---|---|---|---|"
                            : "| Name | Arguments | Computes |\n|---|---|---|");
  for (const Entry& entry : family) {
    text += ir::format("| `{}` | {} | {} |{}\n", entry.name, cell('`' + entry.arguments + '`'),
                       cell(entry.summary), has_shapes ? ' ' + cell(entry.shapes) + " |" : "");
  }
  return text;
}

std::string words_section(Entries entries) {
  std::map<std::vector<std::string>, std::set<std::string>> takers;
  for (const Entry& entry : entries) {
    for (const ir::FieldDefinition& field : entry.fields) {
      if (!field.choices.empty()) {
        takers[field.choices].insert(field.name);
      }
    }
  }
  std::string text = "\n## Words\n\n| Argument | One of |\n|---|---|\n";
  for (const auto& [words, arguments] : takers) {
    text += ir::format("| `{}` | `{}` |\n", ir::join(arguments, "`, `"), ir::join(words, "`, `"));
  }
  return text;
}

}  // namespace
}  // namespace netc::dsl

std::string netc::layer_reference() {
  const std::vector<dsl::Entry> entries = dsl::callable_entries();
  const auto same_family = [](const dsl::Entry& a, const dsl::Entry& b) {
    return a.family == b.family;
  };
  std::string contents;
  std::string sections;
  for (const auto family : entries | std::views::chunk_by(same_family)) {
    contents += dsl::link_to(family.front().family) + " ·\n";
    sections += dsl::family_section(family);
  }
  return ir::format("{}\n{}{}\n{}{}", dsl::introduction, contents, dsl::link_to("Words"), sections,
                    dsl::words_section(entries));
}
