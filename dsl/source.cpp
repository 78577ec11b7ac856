#include "netc/source.h"

#include <algorithm>
#include <format>
#include <ranges>

#include "dsl/builder/forms.h"
#include "dsl/files.h"
#include "dsl/language/interpreter.h"

namespace netc {
namespace {

using dsl::Node;
using dsl::SourceText;
using dsl::Syntax;

// The first line of the comment right above a statement.
std::string comment_above(const SourceText& source, const Node& statement) {
  std::string_view before(std::to_address(source.text().begin()), statement.start());
  std::string_view first;
  while (before.ends_with('\n')) {
    before.remove_suffix(1);
    const std::string_view line = before.substr(before.rfind('\n') + 1);
    if (!line.starts_with('#')) {
      break;
    }
    first = line;
    before.remove_suffix(line.size());
  }
  return std::string(first.substr(std::min(first.find_first_not_of("# "), first.size())));
}

// "(a, b=2)" for a def or a model, and "base(a=1)" for an arch.
std::string signature(const Node& statement) {
  std::string text;
  for (const Node& part : statement.children | std::views::drop(1)) {
    if (part.kind != Syntax::block) {
      text += part.text;
    }
  }
  std::ranges::replace(text, '\n', ' ');
  const auto repeated =
      std::ranges::unique(text, [](char a, char b) { return a == ' ' && b == a; });
  text.erase(repeated.begin(), repeated.end());
  return text;
}

void list_statements(const SourceText& source, Syntax kind, std::vector<Listing>& listings) {
  const Node tree = dsl::parse_file(source);
  for (const Node& statement : tree.children) {
    if (statement.kind == kind && !statement[0].text.starts_with('_')) {
      const std::string comment = comment_above(source, statement);
      listings.emplace_back(std::string(statement[0].text),
                            comment.empty() ? signature(statement) : comment);
    }
  }
}

std::vector<Listing> list_statements(const std::optional<std::filesystem::path>& file,
                                     Syntax kind) {
  std::vector<Listing> listings;
  if (file) {
    list_statements({file->string(), dsl::read_file(*file), std::nullopt}, kind, listings);
    return listings;
  }
  for (const auto& [name, text] : ir::library_modules()) {
    list_statements({name, text, std::nullopt}, kind, listings);
  }
  return listings;
}

}  // namespace

Model load_network(const std::filesystem::path& file, const SourceOptions& options) {
  return parse_network(dsl::read_file(file), file.string(), options);
}

Model parse_network(std::string_view text, const std::string& name, const SourceOptions& options) {
  return dsl::Interpreter(std::make_shared<dsl::Builder>()).run(name, text, options);
}

std::vector<Listing> list_layers() {
  std::vector<Listing> listings = list_statements(std::nullopt, Syntax::function);
  for (const auto& [name, definition] : ir::layer_definitions()) {
    listings.emplace_back(name, definition.summary);
  }
  for (const dsl::Form& form : dsl::forms()) {
    listings.emplace_back(form.name, form.summary);
  }
  std::ranges::sort(listings, {}, &Listing::name);
  return listings;
}

std::vector<Listing> list_models(const std::optional<std::filesystem::path>& file) {
  return list_statements(file, Syntax::model);
}

std::vector<Listing> list_archs(const std::optional<std::filesystem::path>& file) {
  return list_statements(file, Syntax::arch);
}

}  // namespace netc
