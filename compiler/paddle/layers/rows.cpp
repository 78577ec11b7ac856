// Layers that compute each row from the same row of their inputs.
#include <algorithm>
#include <array>

#include "compiler/paddle/translation.h"

namespace netc::paddle {
namespace {

Expression with_input(const Translation& layer, const char* function) {
  return call(function, {{"input", layer.input(0)}});
}

Expression with_pair(const Translation& layer, const char* function, std::string_view first,
                     std::string_view second) {
  return call(function, {{first, layer.input(0)}, {second, layer.input(1)}});
}

Expression addto(Translation& layer) {
  layer.result().shape = layer.written(0).shape;
  return call("addto", {{"input", layer.inputs(layer.input_count())}});
}

// Images of equal extents stay an image, and priors stay the batch's.
Expression concat(Translation& layer) {
  Shape shape = layer.written(0).shape;
  bool belongs_to_batch = layer.written(0).belongs_to_batch;
  for (int index = 1; index < layer.input_count(); ++index) {
    const Shape& next = layer.written(index).shape;
    if (!shape.empty() && next.size() == shape.size() &&
        std::equal(next.begin() + 1, next.end(), shape.begin() + 1)) {
      shape.front() += next.front();
    } else {
      shape.clear();
    }
    belongs_to_batch = belongs_to_batch && layer.written(index).belongs_to_batch;
  }
  layer.result().shape = shape;
  layer.result().belongs_to_batch = belongs_to_batch;
  return call("concat", {{"input", layer.inputs(layer.input_count())}});
}

int weighted_inputs(const LayerConfig& selective) {
  return selective.inputs_size() - (selective.has_selected_colums() ? 1 : 0);
}

Expression selective_fc(Translation& layer) {
  if (layer.config().selective_fc_pass_generation()) {
    ir::fail("with pass_generation its output is a sparse matrix, which netc's layers do not make");
  }
  const int count = weighted_inputs(layer.config());
  return call("selective_fc", {{"input", layer.inputs(count)},
                               {"size", layer.size()},
                               {"select", layer.optional_input(count)},
                               {"param_attr", layer.tables(count, layer.size())}});
}

void demand_selection(const Node& node, Demands& demands) {
  if (node.config->has_selected_colums()) {
    demands.inputs.back().elements = sparse_binary;
  }
}

Expression tensor(Translation& layer) {
  return with_pair(layer, "tensor", "a", "b")
      .with("size", layer.size())
      .with("param_attr", layer.weight(0, {{layer.size(), layer.width(0), layer.width(1)}}));
}

Expression factorization_machine(Translation& layer) {
  const std::int64_t factors = layer.config().factor_size();
  return with_input(layer, "factorization_machine")
      .with("factor_size", factors)
      .with("param_attr", layer.matrices(1, factors));
}

void demand_features(const Node& /*node*/, Demands& demands) {
  demands.inputs[0].elements = dense | sparse;
}

Expression prelu(Translation& layer) {
  const std::int64_t sharing = positive(layer.config().partial_sum(), "partial_sum");
  layer.result().shape = layer.written(0).shape;
  return with_input(layer, "prelu")
      .with("partial_sum", sharing)
      .with("param_attr", layer.weight(0, {{layer.width(0) / sharing}}));
}

Expression scale_shift(Translation& layer) {
  return with_input(layer, "scale_shift").with("param_attr", layer.weight(0, {{1}}));
}

// The parameter's rows are the minimum, 1 / range, the mean, 1 / deviation and a decimal scale.
Expression data_norm(Translation& layer) {
  const std::string& strategy = layer.config().data_norm_strategy();
  const Shape shape{5, layer.size()};
  const std::string statistics = layer.define(
      "statistics",
      call("parameter", {{"shape", list_of(shape)}, {"param_attr", layer.weight(0, {shape})}}));
  const auto statistic = [&](int index) {
    const Expression part =
        call("identity_projection",
             {{"input", statistics}, {"offset", index * layer.size()}, {"size", layer.size()}});
    return call("mixed", {{"input", part}});
  };
  const Expression x = layer.input_as(0, {layer.size()});
  if (strategy == "decimal-scaling") {
    return call("mul", {{"a", x}, {"b", statistic(4)}});
  }
  if (strategy != "min-max" && strategy != "z-score") {
    ir::fail("Paddle has no data_norm_strategy '{}'", strategy);
  }
  const int first = strategy == "min-max" ? 0 : 2;
  const Expression centred = call("sub", {{"a", x}, {"b", statistic(first)}});
  return call("mul", {{"a", centred}, {"b", statistic(first + 1)}});
}

Expression slope_intercept(Translation& layer) {
  return with_input(layer, "slope_intercept")
      .with("slope", layer.config().slope())
      .with("intercept", layer.config().intercept());
}

Expression clip(Translation& layer) {
  const ClipConfig& config = layer.link(0).clip_conf();
  return with_input(layer, "clip").with("min", config.min()).with("max", config.max());
}

Expression interpolation(Translation& layer) {
  return call("interpolation", {{"input", Expression::list({layer.input(1), layer.input(2)})},
                                {"weight", layer.input(0)}});
}

Expression linear_comb(Translation& layer) {
  return with_pair(layer, "linear_comb", "weights", "vectors").with("size", layer.size());
}

Expression cos_sim(Translation& layer) {
  return with_pair(layer, "cos_sim", "a", "b")
      .with("scale", layer.config().cos_scale())
      .with("size", layer.size());
}

Expression repeat(Translation& layer) {
  return with_input(layer, "repeat")
      .with("num_repeats", layer.config().num_filters())
      .with("as_row_vector", layer.config().user_arg() != "as_col_vec");
}

Expression multiplex(Translation& layer) {
  return call("multiplex", {{"input", layer.inputs(layer.input_count())}});
}

void demand_choice(const Node& node, Demands& demands) {
  demands.inputs[0] = {.elements = ids, .range = std::ssize(node.inputs) - 1};
}

Expression max_id(Translation& layer) {
  if (layer.config().beam_size() != 1) {
    ir::fail("it has a beam_size of {} outside a search, and netc's max_id gives one id",
             layer.config().beam_size());
  }
  return with_input(layer, "max_id");
}

Expression eos(Translation& layer) {
  return with_input(layer, "eos").with("eos_id", layer.config().eos_id());
}

void demand_ids(const Node& /*node*/, Demands& demands) {
  demands.inputs[0].elements = ids;
}

// A layer that reads the result needs its width, which is the number of rows in the batch.
Expression trans(Translation& layer) {
  return with_input(layer, "trans")
      .with("size", layer.node().is_read ? layer.size() : Expression());
}

Expression resize(Translation& layer) {
  if (layer.size() == layer.width(0) && layer.depth(0) == 0) {
    return layer.input_as(0, {layer.size()});
  }
  return with_input(layer, "resize").with("size", layer.size());
}

void demand_batch(const Node& /*node*/, Demands& demands) {
  demands.own_depths = row;
  demands.inputs[0] = {.usual_depths = row, .relation = Relation::unrelated};
}

using T = Translation;

constexpr auto types = std::to_array<LayerType>({
    {"addto", 1, many, addto},
    {"clip", 1, 1, clip},
    {"concat", 1, many, concat},
    {"conv_shift", 2, 2, [](T& layer) { return with_pair(layer, "conv_shift", "a", "b"); }},
    {"convex_comb", 2, 2, linear_comb},
    {"cos", 2, 2, cos_sim},
    {"cos_vm", 2, 2, cos_sim},
    {"data_norm", 1, 1, data_norm},
    {"dot_prod", 2, 2, [](T& layer) { return with_pair(layer, "dot_prod", "input1", "input2"); }},
    {"eos_id", 1, 1, eos, demand_ids},
    {"factorization_machine", 1, 1, factorization_machine, demand_features},
    {"featmap_expand", 1, 1, repeat},
    {"interpolation", 3, 3, interpolation},
    {"l2_distance", 2, 2, [](T& layer) { return with_pair(layer, "l2_distance", "x", "y"); }},
    {"maxid", 1, 1, max_id},
    {"multiplex", 2, many, multiplex, demand_choice},
    {"out_prod", 2, 2, [](T& layer) { return with_pair(layer, "out_prod", "input1", "input2"); }},
    {"power", 2, 2, [](T& layer) { return with_pair(layer, "power", "weight", "input"); }},
    {"prelu", 1, 1, prelu},
    {"resize", 1, 1, resize, demand_batch},
    {"row_l2_norm", 1, 1, [](T& layer) { return with_input(layer, "row_l2_norm"); }},
    {"sampling_id", 1, 1, [](T& layer) { return with_input(layer, "sampling_id"); }},
    {"scale_shift", 1, 1, scale_shift},
    {"scaling", 2, 2, [](T& layer) { return with_pair(layer, "scaling", "weight", "input"); }},
    {"selective_fc", 1, many, selective_fc, demand_selection},
    {"slope_intercept", 1, 1, slope_intercept},
    {"sum_to_one_norm", 1, 1, [](T& layer) { return with_input(layer, "sum_to_one_norm"); }},
    {"tensor", 2, 2, tensor},
    {"trans", 1, 1, trans, demand_batch},
});

}  // namespace

LayerTypes row_types() {
  return types;
}

}  // namespace netc::paddle
