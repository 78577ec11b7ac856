#include "netc/paddle.h"

#include "compiler/paddle/checkpoint.h"
#include "compiler/paddle/config_file.h"
#include "compiler/paddle/places.h"
#include "compiler/paddle/writer.h"
#include "ir/model_config.pb.h"

namespace netc {

struct PaddleModel::Imported {
  std::string text{};
  Model model{};
  PaddleInputTypes assumed_types{};
  paddle::Recipes recipes{};
};

namespace {

// The user wrote no .net text, so a fault in it is reported at the Paddle layer that it came from.
Model evaluated(const paddle::Script& script, const PaddleModel::Evaluate& evaluate) {
  try {
    return evaluate(script.text());
  } catch (const Error& error) {
    const std::string place = error.trail().empty() ? "" : script.place_of(error.trail()[0].line);
    if (place.empty()) {
      throw;
    }
    ir::fail("{}: {}", place, error.message());
  }
}

// A layer decides the shape of its bias, so that is known only now.
paddle::Recipes recipes_for(const Model& model, const paddle::Recipes& offered) {
  paddle::Recipes recipes;
  for (const proto::Parameter& parameter : model.config->parameters()) {
    paddle::Recipe recipe = offered.at(parameter.name());
    const Shape shape(parameter.shape().begin(), parameter.shape().end());
    if (element_count(shape) != element_count(recipe.layout.shape)) {
      ir::fail("{}: it needs {} values as {}, but the config gives its parameter '{}' {}",
               recipe.layer, element_count(shape), to_string(shape), recipe.source,
               element_count(recipe.layout.shape));
    }
    recipe.layout.shape = shape;
    recipes.emplace(parameter.name(), std::move(recipe));
  }
  return recipes;
}

PaddleInputTypes assumed_in(const paddle::Graph& graph, const paddle::Workspace& workspace) {
  PaddleInputTypes assumed;
  for (const paddle::Node& node : graph.nodes()) {
    if (const paddle::ValueType& type = workspace.types[node.index]; type.is_assumed) {
      assumed.emplace(node.name(), type.name);
    }
  }
  return assumed;
}

}  // namespace

PaddleModel::PaddleModel(const std::filesystem::path& config, const Evaluate& evaluate,
                         const PaddleOptions& options) {
  const paddle::ModelConfig stored = paddle::read_config(config);
  paddle::at_place(config.string(), [&] {
    const paddle::Graph graph(stored);
    paddle::Workspace workspace{.parameters = paddle::Parameters(stored),
                                .types = paddle::infer_types(graph, options),
                                .written = std::vector<paddle::Written>(graph.nodes().size()),
                                .intended = options.intended};
    paddle::write_model(graph, workspace);
    const Model model = evaluated(workspace.script, evaluate);
    imported_ = std::make_shared<const Imported>(
        workspace.script.text(), model, assumed_in(graph, workspace),
        recipes_for(model, workspace.parameters.recipes()));
  });
}

const std::string& PaddleModel::text() const {
  return imported_->text;
}

const Model& PaddleModel::model() const {
  return imported_->model;
}

const PaddleInputTypes& PaddleModel::assumed_types() const {
  return imported_->assumed_types;
}

std::map<std::string, Tensor> PaddleModel::read_parameters(
    const std::filesystem::path& path) const {
  return paddle::read_checkpoint(path, imported_->recipes);
}

}  // namespace netc
