// Sums and concatenations of projections.
#include <algorithm>
#include <array>
#include <map>
#include <ranges>

#include "compiler/paddle/layers/convolution.h"

namespace netc::paddle {
namespace {

bool is_tied_to_table(const Translation& layer, int index) {
  return layer.workspace().parameters.is_table(layer.link(index).input_parameter_name());
}

// netc holds the transpose of a matrix, unless it is also a table. Then the two projections change
// places, so that the layers still share one parameter.
Expression matrix_projection(const Translation& layer, int index, std::int64_t size,
                             bool transposed) {
  const std::int64_t rows = transposed ? size : layer.width(index);
  const std::int64_t columns = transposed ? layer.width(index) : size;
  const bool is_tied = is_tied_to_table(layer, index);
  const Layout layout = is_tied ? Layout{{rows, columns}} : Layout::matrix(rows, columns);
  return call(
      transposed == is_tied ? "full_matrix_projection" : "trans_full_matrix_projection",
      {{"input", layer.input(index)}, {"size", size}, {"param_attr", layer.weight(index, layout)}});
}

Expression table_lookup(const Translation& layer, int index, const char* function,
                        std::int64_t size) {
  return call(function, {{"input", layer.input(index)},
                         {"size", size},
                         {"param_attr", layer.weight(index, {{layer.width(index), size}})}});
}

Expression context_projection(const Translation& layer, int index) {
  const ProjectionConfig& config = layer.link(index).proj_conf();
  const std::int64_t start = config.context_start();
  const std::int64_t length = config.context_length();
  const std::int64_t padding_rows = std::max(0L, -start) + std::max(0L, start + length - 1);
  const bool is_learned = layer.link(index).has_input_parameter_name() && padding_rows > 0;
  return call("context_projection",
              {{"input", layer.input(index)},
               {"context_len", length},
               {"context_start", start},
               {"padding_attr",
                is_learned ? layer.weight(index, {{padding_rows, layer.width(index)}}) : false}});
}

Expression slice_projection(const Translation& layer, int index) {
  Expressions slices;
  for (const SliceConfig& slice : layer.link(index).proj_conf().slices()) {
    slices.push_back(Expression::list({slice.start(), slice.end()}));
  }
  return call("slice_projection", {{"input", layer.input_as(index, {layer.width(index)})},
                                   {"slices", list_of(slices)}});
}

Expression conv_projection(const Translation& layer, int index) {
  const ProjectionConfig& config = layer.link(index).proj_conf();
  const Convolution convolution(config.conv_conf(), config.num_filters(), config.type() == "convt");
  const Expression input = layer.input_as(index, convolution.input_extents());
  return convolution.described(call("conv_projection", {{"input", input}}))
      .with("param_attr", layer.weight(index, convolution.filter()));
}

Expression projection(const Translation& layer, int index) {
  const ProjectionConfig& config = layer.link(index).proj_conf();
  const std::string& type = config.type();
  const std::int64_t size = layer.config().type() == "mixed" ? layer.size() : config.output_size();
  if (type == "fc" || type == "trans_fc") {
    return matrix_projection(layer, index, size, type == "trans_fc");
  }
  if (type == "table") {
    return table_lookup(layer, index, "table_projection", size);
  }
  if (type == "identity") {
    return call("identity_projection", {{"input", layer.input(index)}});
  }
  if (type == "identity_offset") {
    return call("identity_projection",
                {{"input", layer.input(index)}, {"offset", config.offset()}, {"size", size}});
  }
  if (type == "dot_mul" || type == "scaling") {
    const bool is_scalar = type == "scaling";
    return call(is_scalar ? "scaling_projection" : "dotmul_projection",
                {{"input", layer.input(index)},
                 {"param_attr", layer.weight(index, {{is_scalar ? 1 : layer.width(index)}})}});
  }
  if (type == "context") {
    return context_projection(layer, index);
  }
  if (type == "slice") {
    return slice_projection(layer, index);
  }
  if (type != "conv" && type != "convt") {
    ir::fail("Paddle has no projection '{}'", type);
  }
  return conv_projection(layer, index);
}

Expression operation(const Translation& layer, const OperatorConfig& config) {
  const auto is_input = [&](int index) { return index >= 0 && index < layer.input_count(); };
  if (config.input_indices_size() != 2 || !std::ranges::all_of(config.input_indices(), is_input)) {
    ir::fail("an operator must name two of its inputs");
  }
  const int first = config.input_indices(0);
  const Expression second = layer.input(config.input_indices(1));
  if (config.type() == "dot_mul") {
    return call("dotmul_operator",
                {{"a", layer.input(first)}, {"b", second}, {"scale", config.dotmul_scale()}});
  }
  if (config.type() != "conv" && config.type() != "convt") {
    ir::fail("Paddle has no operator '{}'", config.type());
  }
  const Convolution convolution(config.conv_conf(), config.num_filters(), config.type() == "convt");
  const Expression image = layer.input_as(first, convolution.input_extents());
  return convolution.described(call("conv_operator", {{"img", image}, {"filter", second}}));
}

// An operator stands where its first operand does.
Expression terms(Translation& layer) {
  if (std::ranges::any_of(layer.config().inputs(), [](const InputConfig& input) {
        return input.proj_conf().type() == "context";
      })) {
    layer.ignore_sub_sequences();
  }
  std::multimap<int, Expression> by_input;
  for (int index = 0; index < layer.input_count(); ++index) {
    if (layer.link(index).has_proj_conf()) {
      by_input.emplace(index, projection(layer, index));
    }
  }
  for (const OperatorConfig& config : layer.config().operator_confs()) {
    Expression term = operation(layer, config);
    by_input.emplace(config.input_indices(0), std::move(term));
  }
  return one_or_more(by_input | std::views::values | std::ranges::to<Expressions>());
}

Expression mixed(Translation& layer) {
  if (layer.input_count() == 1 && layer.link(0).proj_conf().type() == "table" &&
      !layer.config().has_bias_parameter_name()) {
    return table_lookup(layer, 0, "embedding", layer.size());
  }
  return call("mixed", {{"size", layer.size()}, {"input", terms(layer)}});
}

Expression concat(Translation& layer) {
  return call("concat", {{"input", terms(layer)}});
}

Expression fc(Translation& layer) {
  const int count = layer.input_count();
  const auto indices = std::views::iota(0, count);
  layer.result().shape = {layer.size()};
  if (std::ranges::none_of(indices, [&](int index) { return is_tied_to_table(layer, index); })) {
    return call("fc", {{"input", layer.inputs(count)},
                       {"size", layer.size()},
                       {"param_attr", layer.matrices(count, layer.size())}});
  }
  Expressions products;
  for (const int index : indices) {
    products.push_back(matrix_projection(layer, index, layer.size(), false));
  }
  return call("mixed", {{"input", one_or_more(std::move(products))}});
}

// Data with a height and a width is an image.
void demand_features(const Node& input, Demand& demand) {
  const bool is_image = input.role == Node::Role::data && input.config->height() > 0;
  demand.elements = is_image ? dense : dense | sparse;
  demand.usual_depths = is_image ? row : any_depth;
}

void demand_for_fc(const Node& node, Demands& demands) {
  for (const auto& [input, demand] : std::views::zip(node.inputs, demands.inputs)) {
    demand_features(*input, demand);
  }
}

void demand_for_projections(const Node& node, Demands& demands) {
  for (const auto& [input, link, demand] :
       std::views::zip(node.inputs, node.config->inputs(), demands.inputs)) {
    const std::string& type = link.proj_conf().type();
    if (type == "fc") {
      demand_features(*input, demand);
    } else if (type == "table") {
      demand = {.elements = ids, .range = input->size()};
    } else if (type == "context") {
      demand.depths = sequence | nested;
    } else if (type == "conv" || type == "convt") {
      demand.usual_depths = row;
    }
  }
}

constexpr auto types = std::to_array<LayerType>({
    {"concat2", 1, many, concat, demand_for_projections},
    {"fc", 1, many, fc, demand_for_fc},
    {"mixed", 1, many, mixed, demand_for_projections},
});

}  // namespace

LayerTypes mixed_types() {
  return types;
}

}  // namespace netc::paddle
