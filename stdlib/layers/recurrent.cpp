#include "netc/layers/recurrent.h"

#include <array>
#include <functional>

#include "ir/define_layer.h"
#include "stdlib/layers/common.h"

namespace netc {
namespace {

using ir::Value;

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
  Value* previous = e.floats(state, argument);
  layers::check_one_level(e, std::array{input, state}, argument);
  if (previous->type.size() != size) {
    ir::fail_at(argument, "'{}' of {} must have size {}, but {}", argument, e.type(), size,
                e.describe(state));
  }
  return e.ops().flatten(previous);
}

// Blocks [first, first + count) of `size` items each. Null stays null.
Value* blocks(ir::Builder& ops, Value* x, std::int64_t size, int first, int count = 1) {
  return x == nullptr ? nullptr : ops.slice(x, first * size, (first + count) * size);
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

using Cell = std::function<ir::Values(Value* x, const ir::Values& states)>;

// Runs a cell over each innermost sequence, from states of zeros, and returns its first state.
Value* run_cell(ir::Builder& ops, Value* x, bool reverse, size_t state_count, std::int64_t size,
                const Cell& cell) {
  if (x->type.level == Level::nested) {
    const ir::ScanView outer = ops.open_scan({}, {x}, {});
    Value* inner = run_cell(ops, ops.gather(x, outer.rows(0)), reverse, state_count, size, cell);
    return ops.close_scan({}, {inner}).result();
  }
  Value* zeros = ops.per_sample(ops.literal(0, {size}));
  const ir::ScanView scan =
      ops.open_scan({.reverse = reverse}, {x}, ir::Values(state_count, zeros));
  ir::Values states;
  for (size_t index = 0; index < state_count; ++index) {
    states.push_back(scan.state(index));
  }
  const ir::Values next = cell(ops.flatten(ops.gather(x, scan.rows(0))), states);
  return ops.close_scan(next, {next.front()}).result(state_count);
}

}  // namespace

NETC_LAYER(lstmemory, Lstmemory, "An LSTM with peepholes over a sequence of 4 * size floats.") {
  ir::Builder& ops = e.ops();
  const std::int64_t size = cell_size(e, layer, 4);
  Value* weight = e.weight({4 * size, size}, layer.param_attr);
  Value* bias = e.bias({7 * size}, layer.bias_attr);
  const auto step = [&](Value* x, const ir::Values& states) {
    Value* gates = ops.plus(x, ops.matmul(states[0], weight, blocks(ops, bias, size, 0, 4)));
    return lstm_cell(e, layer, gates, states[1], blocks(ops, bias, size, 4, 3));
  };
  return run_cell(ops, e.sequence(layer.input), layer.reverse, 2, size, step);
}

NETC_LAYER(lstm_step, LstmStep,
           "One LSTM step from its 4 * size summed inputs and the cell state.") {
  const std::int64_t size = cell_size(e, layer, 4);
  Value* before = previous_state(e, layer.input, layer.state, "state", size);
  Value* gates = e.ops().flatten(e.value(layer.input));
  const ir::Values next = lstm_cell(e, layer, gates, before, e.bias({3 * size}, layer.bias_attr));
  e.add_secondary_output("state", next[1]);
  return next[0];
}

NETC_LAYER(grumemory, Grumemory, "A GRU over a sequence of 3 * size floats.") {
  const std::int64_t size = cell_size(e, layer, 3);
  const auto step = [&](Value* x, const ir::Values& states) {
    return ir::Values{gru_cell(e, layer, x, states[0])};
  };
  return run_cell(e.ops(), e.sequence(layer.input), layer.reverse, 1, size, step);
}

NETC_LAYER(gru_step, GruStep, "One GRU step from its 3 * size inputs and the previous output.") {
  const std::int64_t size = cell_size(e, layer, 3);
  Value* before = previous_state(e, layer.input, layer.output_mem, "output_mem", size);
  return gru_cell(e, layer, e.ops().flatten(e.value(layer.input)), before);
}

}  // namespace netc
