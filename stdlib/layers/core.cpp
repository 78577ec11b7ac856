#include "netc/layers/core.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>

#include "ir/define_layer.h"
#include "stdlib/layers/common.h"

namespace netc {
namespace {

using ir::Value;

Shape split_sizes(const ir::Emitter& e, const Split& layer, std::int64_t extent) {
  if (layer.parts.has_value() == !layer.sizes.empty()) {
    ir::fail("split needs either 'parts' or 'sizes'");
  }
  if (layer.parts) {
    constexpr std::int64_t most_parts = 65536;
    if (e.at_least(1, *layer.parts, "parts") > most_parts) {
      ir::fail_at("parts", "split makes at most {} parts, not {}", most_parts, *layer.parts);
    }
    if (extent % *layer.parts != 0) {
      ir::fail_at("parts", "split cannot cut {} into {} equal parts: {}", extent, *layer.parts,
                  e.describe(layer.input));
    }
    Shape sizes(static_cast<size_t>(*layer.parts), extent / *layer.parts);
    return sizes;
  }
  std::int64_t total = 0;
  for (const std::int64_t size : layer.sizes) {
    total += e.at_least(1, size, "sizes");
  }
  if (total != extent) {
    ir::fail_at("sizes", "'sizes' of split add up to {}, but must add up to {}: {}", total, extent,
                e.describe(layer.input));
  }
  return layer.sizes;
}

}  // namespace

NETC_LAYER(fc, Fc, "act(sum of each input times its weight, plus bias)") {
  const std::int64_t size = e.at_least(1, *layer.size, "size");
  const size_t count = layer.input.size();
  if (!layer.param_attr.empty() && layer.param_attr.size() != count) {
    ir::fail_at("param_attr", "fc needs a param_attr for each of its {} inputs, but got {}", count,
                layer.param_attr.size());
  }
  layers::check_one_level(e, layer.input);
  ir::Values weights;
  for (size_t index = 0; index < count; ++index) {
    const auto attr =
        layer.param_attr.empty() ? std::nullopt : std::optional(layer.param_attr[index]);
    const Shape shape{size, e.floats(layer.input[index])->type.size()};
    weights.push_back(e.for_input(index, count).weight(shape, attr));
  }
  Value* bias = e.bias({size}, layer.bias_attr);
  Value* sum = nullptr;
  for (const auto& [input, weight] : std::views::zip(layer.input, weights)) {
    Value* x = e.ops().flatten(e.value(input));
    sum = sum == nullptr ? e.ops().matmul(x, weight, bias)
                         : e.ops().plus(sum, e.ops().matmul(x, weight));
  }
  return e.activate(layer.act, sum);
}

NETC_LAYER(embedding, Embedding, "The row of a table for each id.") {
  return layers::look_up(e, e.ids(layer.input), e.at_least(1, *layer.size, "size"),
                         layer.param_attr);
}

Layer parameter(LayerSink& network, const BareParameter& options, Caller where) {
  return network.add(ir::to_call("parameter", options), where).front();
}

NETC_DEFINITION(parameter, BareParameter, ir::Role::layer, Value*,
                "A bare weight, for a cell that is written as its equations.") {
  const Shape& shape = *layer.shape;
  for (const std::int64_t extent : shape) {
    e.at_least(1, extent, "shape");
  }
  return e.parameter("", shape, {.spread = 1 / std::sqrt(shape.back())}, layer.param_attr);
}

NETC_LAYER(addto, Addto, "act(sum of inputs of one size, plus bias)") {
  layers::check_one_level(e, layer.input);
  Value* sum = e.floats(layer.input.front());
  for (const Layer& input : layer.input | std::views::drop(1)) {
    Value* term = e.floats(input);
    if (term->type.size() != sum->type.size()) {
      ir::fail_at("input", "the inputs of addto must have one size, but {} and {}",
                  e.describe(layer.input.front()), e.describe(input));
    }
    sum = e.ops().plus(sum, e.ops().reshape(term, sum->type.shape));
  }
  return e.activate(layer.act, layers::add_bias(e, sum, layer.bias_attr));
}

NETC_LAYER(concat, Concat, "The inputs side by side; images of one extent join their channels.") {
  layers::check_one_level(e, layer.input);
  ir::Values parts;
  for (const Layer& input : layer.input) {
    parts.push_back(e.floats(input));
  }
  const auto plane = [](const Value* part) { return part->type.shape | std::views::drop(1); };
  if (!std::ranges::all_of(parts, [&](const Value* part) {
        return std::ranges::equal(plane(part), plane(parts.front()));
      })) {
    std::ranges::transform(parts, parts.begin(),
                           [&](Value* part) { return e.ops().flatten(part); });
  }
  return e.activate(layer.act, e.ops().concat(parts));
}

std::vector<Layer> split(const Split& options, Caller where) {
  return add_layer(ir::to_call("split", options), where);
}

NETC_DEFINITION(split, Split, ir::Role::layer, ir::Values,
                "A list of `parts` equal pieces of each row, or of pieces of the given `sizes`.") {
  Value* x = e.floats(layer.input);
  ir::Values pieces;
  std::int64_t begin = 0;
  for (const std::int64_t size : split_sizes(e, layer, x->type.shape.at(0))) {
    pieces.push_back(e.ops().slice(x, begin, begin + size));
    begin += size;
  }
  return pieces;
}

NETC_LAYER(layer_norm, LayerNorm, "Each row with mean 0 and variance 1, times weight, plus bias.") {
  Value* x = e.floats(layer.input);
  const ir::Values affine =
      layers::affine_parameters(e, x->type.shape, layer.param_attr, layer.bias_attr);
  const ir::LayerNorm op{layers::checked_epsilon(e, layer.epsilon)};
  return e.activate(layer.act, e.ops().add(op, {x, affine[0], affine[1]}));
}

NETC_LAYER(dropout, Dropout, "Its input: dropout does nothing at inference.") {
  if (*layer.dropout_rate < 0 || *layer.dropout_rate >= 1) {
    ir::fail_at("dropout_rate", "'dropout_rate' must be at least 0 and below 1, but is {}",
                *layer.dropout_rate);
  }
  return e.floats(layer.input);
}

NETC_LAYER(max_id, MaxId, "The position of the greatest value in each row, as an id.") {
  return e.ops().add(ir::ArgMax{}, {e.floats(layer.input)});
}

NETC_LAYER(classification_cost, ClassificationCost,
           "-log(input[label]) for each row of probabilities, times `weight`.") {
  Value* probabilities = e.floats(layer.input);
  Value* label = e.ids(layer.label, "label");
  layers::check_one_level(e, std::array{layer.input, layer.label}, "label");
  if (label->type.range != probabilities->type.size()) {
    ir::fail_at("label", "classification_cost needs a probability for each label, but {} and {}",
                e.describe(layer.input), e.describe(layer.label));
  }
  ir::Builder& ops = e.ops();
  Value* likelihood = ops.unary(ir::UnaryKind::log, ops.add(ir::Pick{}, {probabilities, label}));
  Value* cost = ops.minus(ops.literal(0), likelihood);
  if (!layer.weight) {
    return cost;
  }
  Value* weight = e.floats(*layer.weight, "weight");
  layers::check_one_level(e, std::array{layer.label, *layer.weight}, "weight");
  if (weight->type.size() != 1) {
    ir::fail_at("weight", "'weight' of classification_cost must have size 1, but {}",
                e.describe(*layer.weight));
  }
  return ops.times(cost, weight);
}

NETC_LAYER(get_output, GetOutput,
           "A layer's secondary output, such as the \"state\" of lstm_step.") {
  return e.secondary_output(layer.input, *layer.arg_name);
}

}  // namespace netc
