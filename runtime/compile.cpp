#include <memory>

#include "ir/config.h"
#include "ir/messages.h"
#include "netc/bundle.h"
#include "runtime/planning.h"
#include "runtime/weights/binding.h"

namespace netc {

void check(const Model& model) {
  // Lowering finds every fault; the optimiser would only take time.
  runtime::check_model(model, {.optimize = false});
}

Bundle compile(const Model& model, const CompileOptions& options) {
  runtime::check_model(model, {.optimize = options.optimize, .on_pass = options.on_pass});
  if (!model.config->parameters().empty() && options.weights.empty() && options.tensors.empty() &&
      !options.seed) {
    ir::fail("the model has parameters, so it needs weights, or a seed for fresh ones");
  }
  auto config = std::make_shared<proto::ModelConfig>(*model.config);
  config->set_format_version(ir::format_version);
  config->set_unoptimized(config->unoptimized() || !options.optimize);
  return {
      Model{.config = config, .assets = model.assets},
      runtime::bind_parameters(*config, runtime::read_checkpoints(*config, options), options.seed)};
}

}  // namespace netc
