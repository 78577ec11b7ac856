#include "runtime/weights/checkpoint.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <ranges>
#include <utility>

#include "ir/messages.h"
#include "runtime/batches.h"
#include "runtime/formats/safetensors.h"

namespace netc::runtime {
namespace {

using Tensors = std::vector<StoredTensor>;
using Pieces = std::vector<std::string_view>;

// Weights that netc wrote have been through the rules already: a second transpose would undo it.
constexpr std::string_view parameters_mark = "netc.parameters";

Pieces split(std::string_view text, char separator) {
  Pieces pieces;
  for (const auto piece : text | std::views::split(separator)) {
    pieces.emplace_back(piece);
  }
  return pieces.empty() ? Pieces{""} : pieces;
}

// The text that each `*` of the pattern matches. Each but the last takes as little as it can.
std::optional<Pieces> match(std::string_view pattern, std::string_view name) {
  const Pieces literals = split(pattern, '*');
  if (literals.size() == 1) {
    return name == pattern ? std::optional(Pieces{}) : std::nullopt;
  }
  if (!name.starts_with(literals.front()) ||
      !name.substr(literals.front().size()).ends_with(literals.back())) {
    return std::nullopt;
  }
  name.remove_prefix(literals.front().size());
  name.remove_suffix(literals.back().size());
  Pieces matched;
  for (const std::string_view literal : std::span(literals).subspan(1, literals.size() - 2)) {
    const size_t position = name.find(literal);
    if (position == std::string_view::npos) {
      return std::nullopt;
    }
    matched.push_back(name.substr(0, position));
    name.remove_prefix(position + literal.size());
  }
  matched.push_back(name);
  return matched;
}

std::string substitute(std::string_view replacement, const Pieces& matched) {
  const Pieces literals = split(replacement, '*');
  if (literals.size() > matched.size() + 1) {
    ir::fail("the new name '{}' has more stars than its pattern", replacement);
  }
  std::string name(literals.front());
  for (const auto [text, literal] : std::views::zip(matched, literals | std::views::drop(1))) {
    name.append(text).append(literal);
  }
  return name;
}

// Returns whether the tensor is kept.
bool apply_rules(const proto::ModelConfig& config, StoredTensor& tensor) {
  for (const proto::CheckpointRule& rule : config.checkpoint_rules()) {
    const std::optional<Pieces> matched = match(rule.pattern(), tensor.name);
    if (!matched) {
      continue;
    }
    if (rule.action() == proto::CheckpointRule::IGNORE) {
      return false;
    }
    if (rule.action() == proto::CheckpointRule::RENAME) {
      tensor.name = substitute(rule.replacement(), *matched);
    } else {
      std::ranges::reverse(tensor.shape);
      tensor.read = [read = std::move(tensor.read)] { return transposed(read()); };
    }
  }
  return true;
}

Tensors under_rules(const proto::ModelConfig& config, Tensors tensors) {
  Tensors kept;
  for (StoredTensor& tensor : tensors) {
    if (apply_rules(config, tensor)) {
      kept.push_back(std::move(tensor));
    }
  }
  return kept;
}

struct Source {
  fs::path file;
  std::string from{};
  std::string to{};
};

std::string without_last_dot(std::string_view prefix) {
  return std::string(prefix.ends_with('.') ? prefix.substr(0, prefix.size() - 1) : prefix);
}

// A path may hold colons itself, so the file is the longest start of FILE:FROM:TO that exists.
Source parse_source(std::string_view text) {
  Pieces parts = split(text, ':');
  Pieces prefixes{"", ""};
  for (int count = 0; count <= 2 && !parts.empty(); ++count) {
    const fs::path file = ir::join(parts, ":");
    if (std::error_code ignored; fs::exists(file, ignored)) {
      return {.file = fs::is_directory(file, ignored) ? file / weights_file : file,
              .from = without_last_dot(prefixes[0]),
              .to = without_last_dot(prefixes[1])};
    }
    prefixes.insert(prefixes.begin(), parts.back());
    parts.pop_back();
  }
  return {.file = text};
}

std::optional<std::string> with_new_prefix(const std::string& name, const Source& source) {
  if (name == source.from) {
    return source.to.empty() ? name : source.to;
  }
  const std::string from = source.from.empty() ? "" : source.from + '.';
  if (!name.starts_with(from)) {
    return std::nullopt;
  }
  return (source.to.empty() ? "" : source.to + '.') + name.substr(from.size());
}

Tensors tensors_of(const std::shared_ptr<SafetensorsFile>& file, const Source& source) {
  Tensors tensors;
  for (const SafetensorsFile::Entry& entry : file->entries()) {
    if (std::optional<std::string> name = with_new_prefix(entry.name, source)) {
      tensors.emplace_back(*std::move(name), entry.name, source.file, entry.shape,
                           [file, &entry] { return file->read(entry); });
    }
  }
  if (tensors.empty() && !source.from.empty()) {
    ir::fail("'{}' has no tensor under the prefix '{}'", source.file.string(), source.from);
  }
  return tensors;
}

Tensors read_checkpoint(const proto::ModelConfig& config, const Source& source) {
  const auto file = std::make_shared<SafetensorsFile>(source.file);
  Tensors tensors = tensors_of(file, source);
  const bool is_marked = file->metadata().contains(std::string(parameters_mark));
  return is_marked ? tensors : under_rules(config, std::move(tensors));
}

}  // namespace

Tensors read_checkpoints(const proto::ModelConfig& config, const CompileOptions& options) {
  Tensors tensors;
  for (const auto& [name, tensor] : options.tensors) {
    tensors.emplace_back(name, name, "the tensors in memory", tensor.shape(),
                         [held = tensor] { return held; });
  }
  tensors = under_rules(config, std::move(tensors));
  for (const std::string& source : options.weights) {
    std::ranges::move(read_checkpoint(config, parse_source(source)), std::back_inserter(tensors));
  }
  return tensors;
}

fs::path checkpoint_file(std::string_view source) {
  return parse_source(source).file;
}

Tensors read_parameters(const fs::path& file) {
  return tensors_of(std::make_shared<SafetensorsFile>(file), {.file = file});
}

void write_parameters(const NamedTensors& parameters, const fs::path& file) {
  OutputFile output(file);
  write_safetensors(parameters, {{std::string(parameters_mark), "true"}}, output.stream());
  output.commit();
}

}  // namespace netc::runtime
