#include "runtime/planning.h"

#include <algorithm>

#include "runtime/ports.h"

namespace netc::runtime {

compiler::Options compiler_options(const Model& model, const PredictorOptions& options) {
  compiler::Options converted{.optimize = options.optimize && !model.config->unoptimized()};
  converted.skipped.insert(options.skipped_passes.begin(), options.skipped_passes.end());
  compiler::check(converted);
  if (options.on_pass) {
    converted.observe = [on_pass = options.on_pass](std::string_view pass, const ir::Graph&,
                                                    std::chrono::duration<double> time) {
      on_pass(pass, time);
    };
  }
  return converted;
}

ir::Plan plan_of(const Model& model, const std::vector<std::string>& outputs,
                 const PredictorOptions& options) {
  const std::vector<Layer> layers = Ports(model).find_outputs(outputs).layers;
  return compiler::compile(*model.config, layers, compiler_options(model, options));
}

bool takes_whole_batch(const ir::Plan& plan) {
  bool found = std::ranges::any_of(plan.graph.root->results,
                                   [](const ir::Value* result) { return result->type.per_batch; });
  ir::for_each_node(*plan.graph.root,
                    [&](const ir::Node& node) { found = found || ir::spans_batch(node.op); });
  return found;
}

void check_model(const Model& model, const PredictorOptions& options) {
  std::vector<Layer> layers = Ports(model).find_outputs({}).layers;
  if (!model.config->outputs().empty()) {
    for (const proto::Reference& cost : model.config->costs()) {
      layers.push_back(ir::from_proto(cost));
    }
  }
  compiler::compile(*model.config, layers, compiler_options(model, options));
}

}  // namespace netc::runtime
