#include "netc/dot.h"

#include <iostream>

#include "cli/commands.h"
#include "compiler/dot/ops.h"
#include "runtime/formats/files.h"
#include "runtime/planning.h"
#include "runtime/ports.h"

namespace netc::cli {
namespace {

std::string ops_text(const DotCommand& options) {
  if (options.unfolded) {
    throw UsageError("--unfold needs --level layers");
  }
  const Model model = load_model(options.model);
  std::vector<std::string> names;
  const runtime::Outputs outputs = runtime::Ports(model).find_outputs(options.outputs);
  names.reserve(outputs.ports.size());
  for (const Port& port : outputs.ports) {
    names.push_back(port.name);
  }
  return dot::to_dot(runtime::plan_of(model, options.outputs, predictor_options(options.model)),
                     names);
}

std::string layers_text(const DotCommand& options) {
  const ModelOptions& model = options.model;
  if (!options.outputs.empty() || !model.skipped_passes.empty() || model.time_passes ||
      model.optimization == 0) {
    throw UsageError("--output, -O0, --skip-pass and --time-passes need --level ops");
  }
  return to_dot(load_model(model), {.fold = !options.unfolded});
}

// Empty for DOT text.
std::string picture_format(const std::string& file) {
  for (const std::string format : {"svg", "png"}) {
    if (runtime::has_extension(file, '.' + format)) {
      return format;
    }
  }
  if (file != standard_stream && !runtime::has_extension(file, ".dot") &&
      !runtime::has_extension(file, ".gv")) {
    throw UsageError("-o takes a name that ends in .svg, .png, .dot or .gv");
  }
  return "";
}

}  // namespace

void dot_command(const DotCommand& options) {
  const std::string& file = options.model.result_file;
  const std::string format = picture_format(file);
  const std::string text = options.level == "ops" ? ops_text(options) : layers_text(options);
  if (file == standard_stream) {
    std::cout << text;
  } else {
    runtime::write_file(file, format.empty() ? text : render_dot(text, format));
  }
}

}  // namespace netc::cli
