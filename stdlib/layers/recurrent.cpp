#include "netc/layers/recurrent.h"

#include "ir/define_layer.h"
#include "stdlib/layers/cells.h"
#include "stdlib/layers/common.h"

namespace netc {
namespace {

using ir::Value;

using layers::blocks;

// Checks that the input has `gates` times the cell's size, and returns that size.
template <class Options>
std::int64_t cell_size(const ir::Emitter& e, const Options& layer, std::int64_t gates) {
  const std::int64_t width = e.floats(layer.input)->type.size();
  if (layer.size && width != gates * e.at_least(1, *layer.size, "size")) {
    ir::fail_at("input", "'input' of {} must have size {} * {} = {}, but {}", e.type(), gates,
                *layer.size, gates * *layer.size, e.describe(layer.input));
  }
  if (width % gates != 0) {
    ir::fail_at("input", "'input' of {} must have {} times the cell's size, but {}", e.type(),
                gates, e.describe(layer.input));
  }
  return width / gates;
}

Value* previous_state(const ir::Emitter& e, const Layer& input, const Layer& state,
                      std::string_view argument, std::int64_t size) {
  e.floats(state, argument);
  layers::check_one_level(e, {input, state}, argument);
  return e.ops().flatten(layers::sized(e, state, size, argument));
}

// Returns h and c. `peepholes` may be null.
template <class Options>
ir::Values lstm_cell(const ir::Emitter& e, const Options& layer, Value* gates, Value* before,
                     Value* peepholes) {
  ir::Builder& ops = e.ops();
  const std::int64_t size = before->type.size();
  const auto gate = [&](int index, Value* cell) {
    Value* sum = blocks(ops, gates, size, index);
    if (peepholes != nullptr) {
      sum = ops.plus(sum, ops.times(cell, blocks(ops, peepholes, size, index - 1)));
    }
    return e.activate(layer.gate_act, sum);
  };
  Value* candidate = e.activate(layer.act, blocks(ops, gates, size, 0));
  Value* added = ops.times(candidate, gate(1, before));
  Value* cell = ops.plus(added, ops.times(before, gate(2, before)));
  Value* shown = e.activate(layer.state_act, cell);
  return {ops.times(gate(3, cell), shown), cell};
}

template <class Options>
Value* gru_cell(const ir::Emitter& e, const Options& layer, Value* x, Value* before) {
  ir::Builder& ops = e.ops();
  const std::int64_t size = before->type.size();
  Value* weight = e.weight({3 * size, size}, layer.param_attr);
  Value* bias = e.bias({3 * size}, layer.bias_attr);
  const auto sum_for = [&](Value* state, int first, int count) {
    Value* rows = blocks(ops, weight, size, first, count);
    Value* recurrent = ops.matmul(state, rows, blocks(ops, bias, size, first, count));
    return ops.plus(blocks(ops, x, size, first, count), recurrent);
  };
  Value* gates = e.activate(layer.gate_act, sum_for(before, 0, 2));
  Value* reset = ops.times(blocks(ops, gates, size, 1), before);
  Value* candidate = e.activate(layer.act, sum_for(reset, 2, 1));
  Value* change = ops.minus(candidate, before);
  return ops.plus(before, ops.times(blocks(ops, gates, size, 0), change));
}

template <class Options>
Value* run_from_zeros(const ir::Emitter& e, const Options& layer, size_t states, std::int64_t size,
                      const layers::Cell& cell) {
  const ir::Values zeros(states, e.ops().literal(0, {size}));
  return layers::run_cell(e.ops(), e.sequence(layer.input), layer.reverse, zeros, cell).outputs;
}

Value* one_gru_step(const ir::Emitter& e, const GruStep& layer) {
  const std::int64_t size = cell_size(e, layer, 3);
  Value* before = previous_state(e, layer.input, layer.output_mem, "output_mem", size);
  return gru_cell(e, layer, e.ops().flatten(e.value(layer.input)), before);
}

}  // namespace

NETC_FAMILY("Recurrent layers");

NETC_LAYER(recurrent, Recurrent, "h = act(x + weight h' + bias), where h' is the previous step's.",
           "sequence<[H]> → sequence<[H]>; weight [H, H], bias [H]") {
  const std::int64_t size = e.floats(layer.input)->type.size();
  Value* weight = e.weight({size, size}, layer.param_attr);
  Value* bias = e.bias({size}, layer.bias_attr);
  const auto step = [&](Value* x, const ir::Values& states) {
    return ir::Values{
        e.activate(layer.act, e.ops().plus(x, e.ops().matmul(states[0], weight, bias)))};
  };
  return run_from_zeros(e, layer, 1, size, step);
}

NETC_LAYER(lstmemory, Lstmemory,
           "[g i f o] = x + weight h' + b; c = act(g) gate_act(i + p_i c') + c' gate_act(f + p_f "
           "c'); h = gate_act(o + p_o c) state_act(c).",
           "sequence<[4 H]> → sequence<[H]>; weight [4 H, H], bias [7 H] = b, p_i, p_f, p_o") {
  ir::Builder& ops = e.ops();
  const std::int64_t size = cell_size(e, layer, 4);
  Value* weight = e.weight({4 * size, size}, layer.param_attr);
  Value* bias = e.bias({7 * size}, layer.bias_attr);
  const auto step = [&](Value* x, const ir::Values& states) {
    Value* gates = ops.plus(x, ops.matmul(states[0], weight, blocks(ops, bias, size, 0, 4)));
    return lstm_cell(e, layer, gates, states[1], blocks(ops, bias, size, 4, 3));
  };
  return run_from_zeros(e, layer, 2, size, step);
}

NETC_LAYER(lstm_step, LstmStep,
           "One step of lstmemory from its summed inputs [g i f o] and the state c. Its secondary "
           "output \"state\" is the next c.",
           "[4 H], [H] → [H]; bias [3 H] = p_i, p_f, p_o") {
  const std::int64_t size = cell_size(e, layer, 4);
  Value* before = previous_state(e, layer.input, layer.state, "state", size);
  Value* gates = e.ops().flatten(e.value(layer.input));
  const ir::Values next = lstm_cell(e, layer, gates, before, e.bias({3 * size}, layer.bias_attr));
  e.add_secondary_output("state", next[1]);
  return next[0];
}

NETC_LAYER(
    grumemory, Grumemory,
    "[u r] = gate_act(x_ur + W_ur h' + b_ur); g = act(x_g + W_g (r h') + b_g); h = (1 - u) h' + u "
    "g.",
    "sequence<[3 H]> → sequence<[H]>; weight [3 H, H] and bias [3 H], in the order u, r, g") {
  const std::int64_t size = cell_size(e, layer, 3);
  const auto step = [&](Value* x, const ir::Values& states) {
    return ir::Values{gru_cell(e, layer, x, states[0])};
  };
  return run_from_zeros(e, layer, 1, size, step);
}

NETC_LAYER(gru_step, GruStep, "One step of grumemory, from the previous output.",
           "[3 H], [H] → [H]; parameters as grumemory") {
  return one_gru_step(e, layer);
}

NETC_LAYER(gru_step_naive, GruStep, "gru_step.", "[3 H], [H] → [H]; parameters as grumemory") {
  return one_gru_step(e, layer);
}

}  // namespace netc
