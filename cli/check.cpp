#include <iostream>
#include <map>
#include <ranges>

#include "cli/commands.h"
#include "cli/table.h"
#include "ir/config.h"
#include "ir/messages.h"
#include "runtime/planning.h"
#include "runtime/ports.h"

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

class LayerTable {
 public:
  LayerTable(const Model& model, const Shapes& shapes) : ports_(model), shapes_(&shapes) {
    for (const proto::Layer& layer : model.config->layers()) {
      add_rows(layer, "");
    }
  }

  void print() const {
    print_table(table_);
    if (has_hidden_names_) {
      std::cout << "\n* --output and --expect mean another layer by this name\n";
    }
  }

 private:
  void add_rows(const proto::Layer& layer, const std::string& indent) {
    for (const auto& [index, output] : std::views::enumerate(layer.outputs())) {
      const std::string name = ir::output_name(layer, static_cast<std::uint32_t>(index));
      const bool is_hidden = ports_.named(name).id() != layer.id();
      has_hidden_names_ = has_hidden_names_ || is_hidden;
      table_.push_back({indent + name + (is_hidden ? " *" : ""), layer.type(),
                        to_string(ir::from_proto(output.type())),
                        index == 0 ? parameters_of(layer, *shapes_) : ""});
    }
    for (const proto::Layer& inner : layer.step().layers()) {
      add_rows(inner, indent + "  ");
    }
  }

  runtime::Ports ports_;
  const Shapes* shapes_;
  Table table_{{"layer", "type", "shape", "parameters"}};
  bool has_hidden_names_ = false;
};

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
  LayerTable(model, shapes).print();
  std::cout << ir::format("\n{} parameters in {} tensors\n", values, shapes.size());
  if (runtime::takes_whole_batch(runtime::plan_of(model, {}, {.optimize = false}))) {
    std::cout << "The outputs read across samples, so a run takes its whole input as one batch.\n";
  }
}

}  // namespace netc::cli
