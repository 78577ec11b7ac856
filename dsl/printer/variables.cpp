#include "dsl/printer/variables.h"

#include <algorithm>
#include <cctype>

#include "dsl/language/builtins.h"
#include "dsl/language/syntax.h"
#include "ir/messages.h"

namespace netc::dsl {

std::string label_under(const std::string& scope, const std::string& name) {
  if (name == scope) {
    return "";
  }
  const std::string prefix = scope.empty() ? "" : scope + '.';
  const std::string rest = name.starts_with(prefix) ? name.substr(prefix.size()) : "";
  return rest.empty() || rest.starts_with('.') ? '.' + name : rest;
}

bool is_list(const proto::Layer& layer) {
  const ir::LayerDefinition* definition = ir::find_definition(layer.type());
  return definition != nullptr ? definition->returns_list : layer.step().results_size() > 1;
}

Variables::Variables(const StoredLayers& layers, const std::string& scope, const Variables* outer)
    : scope_(scope), outer_(outer) {
  for (const proto::Layer& layer : layers) {
    const std::vector<std::string> labels = labels_of(layer);
    for (const std::string& label : labels) {
      ++label_counts_[label];
    }
    if (const std::string own = label_under(scope, layer.name()); own != labels.front()) {
      ++label_counts_[own];
    }
  }
  for (const proto::Layer& layer : layers) {
    by_layer_.emplace(layer.id(), choose(layer));
  }
}

std::vector<std::string> Variables::labels_of(const proto::Layer& layer) const {
  if (layer.outputs().empty()) {
    ir::fail("the model is damaged: layer '{}' has no output", layer.name());
  }
  std::vector<std::string> labels;
  labels.reserve(layer.outputs_size());
  for (int output = 0; output < layer.outputs_size(); ++output) {
    labels.push_back(label_under(scope_, ir::output_name(layer, output)));
  }
  return labels;
}

bool Variables::is_free(const std::string& name) const {
  return !taken_.contains(name) &&
         (outer_ != nullptr ? outer_->is_free(name) : !find_builtin(name));
}

bool Variables::can_be_own_variable(const std::string& label) const {
  return is_name(label) && label != "_" && label_counts_.at(label) == 1 && is_free(label);
}

Variables::Entry Variables::choose(const proto::Layer& layer) {
  std::vector<std::string> labels = labels_of(layer);
  const bool unpacks = is_list(layer) && labels.size() > 1 &&
                       std::ranges::all_of(labels, [&](const std::string& label) {
                         return can_be_own_variable(label);
                       });
  if (!unpacks) {
    labels = {can_be_own_variable(labels.front()) ? labels.front() : fresh(labels.front())};
  }
  taken_.insert(labels.begin(), labels.end());
  return {.names = std::move(labels), .indexed = is_list(layer) && !unpacks};
}

std::string Variables::fresh(const std::string& hint) {
  constexpr size_t longest_stem = 60;
  std::string stem = hint.substr(0, longest_stem);
  std::ranges::replace_if(
      stem, [](unsigned char c) { return c > 'z' || std::isalnum(c) == 0; }, '_');
  if (!is_name(stem) || stem == "_") {
    stem = stem.empty() ? "result" : "layer_" + stem;
  }
  std::string name = stem;
  while (!is_free(name) || label_counts_.contains(name)) {
    name = ir::format("{}_{}", stem, ++last_suffixes_[stem]);
  }
  taken_.insert(name);
  return name;
}

std::string Variables::expression(const proto::Reference& reference) const {
  const auto found = by_layer_.find(reference.layer());
  if (found == by_layer_.end()) {
    if (outer_ == nullptr) {
      ir::fail("the model is damaged: layer number {} is out of reach", reference.layer());
    }
    return outer_->expression(reference);
  }
  const auto& [names, indexed] = found->second;
  if (indexed) {
    return ir::format("{}[{}]", names.front(), reference.output());
  }
  if (reference.output() >= names.size()) {
    ir::fail("the model is damaged: it reads a secondary output of '{}' directly", names.front());
  }
  return names[reference.output()];
}

bool Variables::assigns(const proto::Reference& reference) const {
  const auto found = by_layer_.find(reference.layer());
  return found != by_layer_.end() && !found->second.indexed;
}

}  // namespace netc::dsl
