#include <iostream>

#include "cli/commands.h"
#include "cli/samples.h"
#include "cli/table.h"
#include "ir/messages.h"
#include "runtime/formats/files.h"

namespace netc::cli {
namespace {

Results run_layers(const Predictor& predictor, const RunCommand& options,
                   const Expectation& expectation) {
  const std::vector<std::string>& layers = expectation.layers();
  if (!options.texts.empty()) {
    return predictor.run_text(options.texts, {.outputs = layers});
  }
  const std::vector<Port> ports = predictor.signature(layers).inputs;
  if (options.files.empty()) {
    return predictor.run(
        runtime::at_place(options.expect, [&] { return expectation.inputs(ports); }),
        {.outputs = layers});
  }
  const auto [inputs, reader] = read_batch(options.files.front(), ports);
  return predictor.run(inputs, run_options(layers, reader.get()));
}

}  // namespace

void expect_command(const RunCommand& options) {
  if (options.files.size() > 1) {
    throw UsageError("--expect takes one file of samples");
  }
  const Predictor predictor = load_predictor(options.model);
  const bool holds_inputs =
      options.texts.empty() && (options.files.empty() || options.files.front() == options.expect);
  const Expectation expectation(predictor.bundle().model(), load_tensors(options.expect),
                                holds_inputs);
  for (const std::string& reason : expectation.left_out()) {
    std::cerr << "netc: not compared: " << reason << '\n';
  }
  const std::vector<LayerComparison> comparisons =
      expectation.compare(run_layers(predictor, options, expectation), options.tolerance);
  Table table{{"layer", "largest difference"}};
  for (const auto& [layer, difference, fault] : comparisons) {
    table.push_back({layer, ir::format("{:.2e}", difference), fault.empty() ? "ok" : "differs"});
  }
  print_table(table);
  for (const auto& [layer, difference, fault] : comparisons) {
    if (!fault.empty()) {
      ir::fail("the first layer that differs is '{}': {}", layer, fault);
    }
  }
}

}  // namespace netc::cli
