#include <iostream>
#include <print>

#include "cli/commands.h"
#include "cli/table.h"
#include "ir/messages.h"

namespace netc::cli {
namespace {

Results run_layers(const Predictor& predictor, const RunCommand& options,
                   const std::vector<std::string>& layers) {
  if (!options.texts.empty()) {
    return predictor.run_text(options.texts, {.outputs = layers});
  }
  // The file of expected tensors may hold the inputs as well.
  const std::string& input = options.input.empty() ? options.expect : options.input;
  return predictor.run(read_batch(input, predictor.signature(layers).inputs), {.outputs = layers});
}

}  // namespace

void expect_command(const RunCommand& options) {
  const Predictor predictor = load_predictor(options.model);
  const Expectation expectation(predictor.bundle().model(), load_tensors(options.expect));
  for (const std::string& reason : expectation.left_out()) {
    std::println(std::cerr, "netc: not compared: {}", reason);
  }
  const std::vector<LayerComparison> comparisons =
      expectation.compare(run_layers(predictor, options, expectation.layers()), options.tolerance);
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
