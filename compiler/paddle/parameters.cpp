#include "compiler/paddle/parameters.h"

#include "compiler/paddle/paddle_config.pb.h"
#include "ir/messages.h"

namespace netc::paddle {

Parameters::Parameters(const ModelConfig& config) {
  for (const ParameterConfig& parameter : config.parameters()) {
    declared_.emplace(parameter.name(), &parameter);
  }
  for (const LayerConfig& layer : config.layers()) {
    const bool reads_rows =
        layer.type() == "nce" || layer.type() == "hsigmoid" || layer.type() == "selective_fc";
    for (const InputConfig& input : layer.inputs()) {
      if (reads_rows || input.proj_conf().type() == "table") {
        tables_.insert(input.input_parameter_name());
      }
    }
  }
}

const ParameterConfig& Parameters::declared(const std::string& name) const {
  if (name.empty()) {
    ir::fail("the config names no parameter for its weight");
  }
  const auto found = declared_.find(name);
  if (found == declared_.end()) {
    ir::fail("the config does not declare its parameter '{}'", name);
  }
  if (found->second->is_sparse()) {
    ir::fail("its parameter '{}' is a sparse matrix, and netc's weights are dense", name);
  }
  return *found->second;
}

std::int64_t Parameters::size_of(const std::string& name) const {
  return declared(name).size();
}

std::string Parameters::use(const std::string& name, const Layout& layout,
                            const std::string& layer) {
  const ParameterConfig& parameter = declared(name);
  if (parameter.size() != element_count(layout.shape)) {
    ir::fail("it needs {} values as {}, but the config gives its parameter '{}' {}",
             element_count(layout.shape), to_string(layout.shape), name, parameter.size());
  }
  const Recipe recipe{.source = name,
                      .source_dims = {parameter.dims().begin(), parameter.dims().end()},
                      .layer = layer,
                      .layout = layout};
  for (int copy = 1;; ++copy) {
    const std::string candidate = copy == 1 ? name : ir::format("{}.copy{}", name, copy);
    const Recipe& held = recipes_.try_emplace(candidate, recipe).first->second;
    if (held.source == name && held.layout == layout) {
      return candidate;
    }
  }
}

}  // namespace netc::paddle
