#include <iostream>
#include <map>
#include <print>
#include <ranges>

#include "cli/commands.h"
#include "cli/table.h"
#include "ir/config.h"
#include "ir/messages.h"

namespace netc::cli {
namespace {

using Shapes = std::map<std::string, Shape>;

// A parameter that the layer does not own, such as a shared one, keeps its whole name.
std::string parameters_of(const proto::Layer& layer, const Shapes& shapes) {
  return ir::join(layer.parameters() | std::views::transform([&](const proto::ParameterUse& use) {
                    const bool is_own = use.name() == layer.name() + '.' + use.role();
                    return ir::format("{} {}", is_own ? use.role() : use.name(),
                                      to_string(shapes.at(use.name())));
                  }));
}

void add_rows(const proto::Layer& layer, const std::string& indent, const Shapes& shapes,
              Table& table) {
  for (const auto& [index, output] : std::views::enumerate(layer.outputs())) {
    table.push_back({indent + ir::output_name(layer, static_cast<std::uint32_t>(index)),
                     layer.type(), to_string(ir::from_proto(output.type())),
                     index == 0 ? parameters_of(layer, shapes) : ""});
  }
  for (const proto::Layer& inner : layer.step().layers()) {
    add_rows(inner, indent + "  ", shapes, table);
  }
}

}  // namespace

void check_command(const ModelOptions& options) {
  const Model model = load_model(options);
  check(model);
  Shapes shapes;
  std::int64_t values = 0;
  for (const proto::Parameter& parameter : model.config->parameters()) {
    values += element_count(shapes[parameter.name()] =
                                Shape(parameter.shape().begin(), parameter.shape().end()));
  }
  Table table{{"layer", "type", "shape", "parameters"}};
  for (const proto::Layer& layer : model.config->layers()) {
    add_rows(layer, "", shapes, table);
  }
  print_table(table);
  std::println(std::cout, "\n{} parameters in {} tensors", values, shapes.size());
}

}  // namespace netc::cli
