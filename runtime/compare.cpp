#include "netc/compare.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <ranges>
#include <utility>

#include "ir/config.h"
#include "ir/messages.h"
#include "runtime/batches.h"
#include "runtime/inputs.h"
#include "runtime/ports.h"
#include "runtime/samples/arrays.h"

namespace netc {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
// Allowed on top of the tolerance, for a tensor that is all but zero.
constexpr double rounding = 1e-7;

// Why the tensor of that name cannot be compared with its layer. Empty if it can.
std::string obstacle(const runtime::Ports& ports, const std::string& name, bool holds_inputs) {
  const ir::LayerIndex& index = ports.index();
  const Layer layer = ports.named(name);
  const bool hides_input = ports.is_input(name) && !runtime::is_data(index.layer(layer.id()));
  if (hides_input && (holds_inputs || !ports.is_declared(name))) {
    return "is taken to be the input of that name, and not the later layer";
  }
  int depth = index.type(ir::to_proto(layer)).depth();
  for (const auto* group = index.group_of(layer.id()); group; group = index.group_of(group->id())) {
    if (runtime::is_search(*group)) {
      return "is inside a beam search";
    }
    ++depth;
  }
  return depth > 2 ? "nests more than two levels deep" : "";
}

// In network order. A name that several layers have stands at the one that it means.
std::vector<std::string> output_names(const runtime::Ports& ports) {
  std::vector<std::string> names;
  for (const proto::Layer* layer : ports.index().layers()) {
    const auto add = [&](std::string name) {
      if (ports.named(name).id() == layer->id() && (names.empty() || names.back() != name)) {
        names.push_back(std::move(name));
      }
    };
    add(layer->name());
    for (std::uint32_t output = 0; std::cmp_less(output, layer->outputs_size()); ++output) {
      add(ir::output_name(*layer, output));
    }
  }
  return names;
}

bool is_offsets(std::string_view name, const NamedTensors& tensors) {
  return std::ranges::any_of(runtime::offsets_suffixes, [&](std::string_view suffix) {
    return name.ends_with(suffix) && tensors.contains(name.substr(0, name.size() - suffix.size()));
  });
}

// Empty if they agree, or if none are expected.
std::string offsets_fault(const std::vector<Offsets>& found, const std::vector<Offsets>& expected) {
  if (!expected.empty() && found.size() != expected.size()) {
    return ir::format("its depth of sequences is {}, but {} was expected", found.size(),
                      expected.size());
  }
  for (const auto [suffix, ours, theirs] :
       std::views::zip(runtime::offsets_suffixes, found, expected)) {
    if (ours.size() != theirs.size()) {
      return ir::format("it has {} {}, but {} were expected", ours.size(), suffix.substr(1),
                        theirs.size());
    }
    if (const auto [our, their] = std::ranges::mismatch(ours, theirs); our != ours.end()) {
      return ir::format("its {}[{}] is {}, but {} was expected", suffix.substr(1),
                        our - ours.begin(), *our, *their);
    }
  }
  return "";
}

std::vector<double> numbers_of(const Tensor& tensor) {
  return runtime::visit_elements(
      tensor, [](auto elements) { return std::vector<double>(elements.begin(), elements.end()); });
}

double distance(double found, double expected) {
  if (found == expected || (std::isnan(found) && std::isnan(expected))) {
    return 0;
  }
  return std::isnan(found - expected) ? infinity : std::abs(found - expected);
}

double largest_magnitude(const std::vector<double>& numbers) {
  double largest = 0;
  for (const double number : numbers) {
    largest = std::isfinite(number) ? std::max(largest, std::abs(number)) : largest;
  }
  return largest;
}

std::string place_of(const Tensor& tensor, const Type& type, std::int64_t element) {
  if (type.level == Level::shared || type.per_batch) {
    return ir::format("element {}", element);
  }
  const std::string row = runtime::place_of_row(tensor, element / type.size());
  return type.shape.empty() ? row : ir::format("{}, element {}", row, element % type.size());
}

LayerComparison compare_layer(const Port& port, const Tensor& found, const Tensor& expected,
                              double tolerance) {
  if (found.size() != expected.size()) {
    return {.layer = port.name,
            .largest_difference = infinity,
            .fault = ir::format("it has the shape {}, but {} was expected",
                                to_string(found.shape()), to_string(expected.shape()))};
  }
  const std::vector<double> ours = numbers_of(found);
  const std::vector<double> theirs = numbers_of(expected);
  LayerComparison comparison{.layer = port.name};
  size_t worst = 0;
  for (size_t index = 0; index < ours.size(); ++index) {
    if (const double gap = distance(ours[index], theirs[index]);
        gap > comparison.largest_difference) {
      comparison.largest_difference = gap;
      worst = index;
    }
  }
  const double limit =
      found.element() == Element::i32 ? 0 : (tolerance * largest_magnitude(theirs)) + rounding;
  if (comparison.largest_difference > limit) {
    comparison.fault =
        ir::format("at {} it is {:.7g}, but {:.7g} was expected (off by {:.3g}, limit {:.3g})",
                   place_of(found, port.type, static_cast<std::int64_t>(worst)), ours[worst],
                   theirs[worst], comparison.largest_difference, limit);
  }
  return comparison;
}

}  // namespace

Expectation::Expectation(const Model& model, NamedTensors expected, bool holds_inputs)
    : expected_(std::move(expected)) {
  const runtime::Ports ports(model);
  const std::vector<std::string> names = output_names(ports);
  bool computes = false;
  for (const std::string& name : names) {
    if (!expected_.contains(name)) {
      continue;
    }
    if (const std::string reason = obstacle(ports, name, holds_inputs); !reason.empty()) {
      left_out_.push_back(ir::format("'{}' {}", name, reason));
      continue;
    }
    layers_.push_back(name);
    computes = computes || !runtime::is_data(ports.index().layer(ports.named(name).id()));
  }
  for (const std::string& name : expected_ | std::views::keys) {
    if (!ports.index().find(name) && !is_offsets(name, expected_)) {
      unknown_.push_back(name);
      left_out_.push_back(ir::format("'{}' names no layer{}", name, ir::suggestion(name, names)));
    }
  }
  if (!computes) {
    ir::fail("no expected tensor has the name of a layer that the model computes{}{}",
             left_out_.empty() ? "" : ":\n  ", ir::join(left_out_, "\n  "));
  }
}

Inputs Expectation::inputs(const std::vector<Port>& ports) const {
  return runtime::samples_in(expected_, ports, unknown_);
}

std::vector<Offsets> Expectation::offsets_of(const std::string& layer) const {
  const std::vector<Offsets>& own = expected_.at(layer).offsets();
  const std::string beside = layer + std::string(runtime::offsets_suffixes.front());
  const bool is_layer = expected_.contains(beside) && std::ranges::contains(layers_, beside);
  return !own.empty() || is_layer ? own : runtime::offsets_beside(expected_, layer);
}

std::vector<LayerComparison> Expectation::compare(const Results& results, double tolerance) const {
  std::vector<LayerComparison> comparisons;
  for (const std::string& name : layers_) {
    const Tensor& found = results[name];
    const Port& port = *std::ranges::find(results.outputs(), name, &Port::name);
    comparisons.push_back(compare_layer(port, found, expected_.at(name), tolerance));
    if (std::string fault = offsets_fault(found.offsets(), offsets_of(name)); !fault.empty()) {
      comparisons.back() = {
          .layer = name, .largest_difference = infinity, .fault = std::move(fault)};
    }
  }
  return comparisons;
}

}  // namespace netc
