#include "netc/layers/sequence_convolution.h"

#include <cmath>
#include <ranges>

#include "ir/define_layer.h"
#include "stdlib/layers/cells.h"
#include "stdlib/layers/common.h"
#include "stdlib/layers/geometry.h"

namespace netc {
namespace {

using ir::Value;

// For each tap of the filter, the rows under it.
ir::Values taps_of(const ir::Emitter& e, const Conv1d& layer, Value* x) {
  ir::Builder& ops = e.ops();
  const std::int64_t stride = e.at_least(1, layer.stride, "stride");
  const std::int64_t dilation = e.at_least(1, layer.dilation, "dilation");
  const std::int64_t padding = e.at_least(0, layer.padding, "padding");
  const std::int64_t span =
      (layers::tap_count(e, *layer.filter_size, "filter_size") - 1) * dilation;
  if (layer.causal && padding != 0) {
    ir::fail_at("padding", "a causal conv1d pads for itself, and takes no 'padding'");
  }
  const std::int64_t before = layer.causal ? span : padding;
  const std::int64_t slack = before + padding - span - 1;
  ir::Values taps;
  for (std::int64_t first = -before; first <= span - before; first += dilation) {
    const bool same_length = stride == 1 && slack == -1;
    const ir::Op rows = same_length ? ir::Op(ir::Neighbours{.offset = first})
                                    : ir::Taps{.first = first, .stride = stride, .slack = slack};
    taps.push_back(ops.add(ir::Gather{.fill = 0}, {x, ops.add(rows, {x})}));
  }
  return taps;
}

// The sum of each tap's rows times its row of `weights`, element by element.
Value* filter_each_channel(ir::Builder& ops, const ir::Values& taps, Value* weights) {
  ir::Values terms;
  for (const auto [index, rows] : std::views::enumerate(taps)) {
    terms.push_back(ops.times(rows, ops.flatten(ops.slice(weights, index, index + 1))));
  }
  return layers::total(ops, terms);
}

// One matmul for each group, over its channels of all the taps.
Value* filter_groups(ir::Builder& ops, const ir::Values& taps, Value* weight, Value* bias,
                     std::int64_t groups) {
  const std::int64_t filters = weight->type.shape[0] / groups;
  const std::int64_t channels = weight->type.shape[1];
  Value* by_tap = ops.reshape(ops.transpose(weight, {0, 2, 1}),
                              {filters * groups, channels * std::ssize(taps)});
  ir::Values results;
  for (std::int64_t group = 0; group < groups; ++group) {
    ir::Values window;
    for (Value* rows : taps) {
      window.push_back(layers::blocks(ops, rows, channels, group));
    }
    results.push_back(ops.matmul(ops.concat(window), layers::blocks(ops, by_tap, filters, group),
                                 layers::blocks(ops, bias, filters, group)));
  }
  return ops.concat(results);
}

}  // namespace

NETC_FAMILY("Convolutions");

NETC_LAYER(
    row_conv, RowConv,
    "y[t] = act(sum over j < context_len of x[t + j] * weight[j]), up to the sequence's end.",
    "sequence<[D]> → sequence<[D]>; weight [context_len, D]") {
  ir::Builder& ops = e.ops();
  e.sequence(layer.input);
  Value* x = ops.flatten(e.floats(layer.input));
  const std::int64_t length = layers::tap_count(e, *layer.context_len, "context_len");
  ir::Values taps{x};
  for (std::int64_t offset = 1; offset < length; ++offset) {
    taps.push_back(
        ops.add(ir::Gather{.fill = 0}, {x, ops.add(ir::Neighbours{.offset = offset}, {x})}));
  }
  const ir::Initializer initializer{.spread = 1 / std::sqrt(length)};
  Value* weight = e.parameter("weight", {length, x->type.size()}, initializer, layer.param_attr);
  return e.activate(layer.act, filter_each_channel(ops, taps, weight));
}

NETC_LAYER(conv1d, Conv1d,
           "act(PyTorch's Conv1d along each innermost sequence). A length T becomes (T + 2 padding "
           "- (filter_size - 1) * dilation - 1) // stride + 1, or if `causal`, ceil(T / stride). "
           "An empty sequence stays empty.",
           "sequence<[C]> → sequence<[F]>; weight [F, C / groups, filter_size], bias [F]") {
  ir::Builder& ops = e.ops();
  e.sequence(layer.input);
  Value* x = ops.flatten(e.floats(layer.input));
  const std::int64_t channels = x->type.size();
  const std::int64_t filters = e.at_least(1, *layer.num_filters, "num_filters");
  const std::int64_t groups = e.at_least(1, layer.groups, "groups");
  layers::check_groups(groups, channels, filters);
  const ir::Values taps = taps_of(e, layer, x);
  Value* weight = e.weight({filters, channels / groups, std::ssize(taps)}, layer.param_attr);
  if (groups != channels || groups != filters) {
    return e.activate(layer.act,
                      filter_groups(ops, taps, weight, e.bias({filters}, layer.bias_attr), groups));
  }
  Value* y = filter_each_channel(ops, taps, ops.transpose(weight, {2, 1, 0}));
  return e.activate(layer.act, layers::add_bias(e, y, layer.bias_attr));
}

}  // namespace netc
