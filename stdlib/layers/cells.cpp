#include "stdlib/layers/cells.h"

namespace netc::layers {
namespace {

using ir::Value;

// The loop's results are the final states, and then the outputs.
Run run_of(const ir::Node& loop, size_t states) {
  Run run{.outputs = loop.result(states), .final_states = {}};
  for (size_t state = 0; state < states; ++state) {
    run.final_states.push_back(loop.result(state));
  }
  return run;
}

}  // namespace

Value* blocks(ir::Builder& ops, Value* x, std::int64_t size, std::int64_t first,
              std::int64_t count) {
  return x == nullptr ? nullptr : ops.slice(x, first * size, (first + count) * size);
}

Run run_cell(ir::Builder& ops, Value* x, bool reverse, const ir::Values& initial,
             const Cell& cell) {
  if (x->type.level == Level::nested) {
    const ir::ScanView outer = ops.open_scan({}, {x}, {});
    Run inner = run_cell(ops, ops.gather(x, outer.rows(0)), reverse, initial, cell);
    inner.final_states.push_back(inner.outputs);
    return run_of(ops.close_scan({}, inner.final_states), initial.size());
  }
  ir::Values states;
  for (Value* state : initial) {
    states.push_back(ops.per_sample(ops.capture(state)));
  }
  const ir::ScanView scan = ops.open_scan({.reverse = reverse}, {x}, states);
  for (size_t index = 0; index < states.size(); ++index) {
    states[index] = scan.state(index);
  }
  const ir::Values next = cell(ops.flatten(ops.gather(x, scan.rows(0))), states);
  return run_of(ops.close_scan(next, {next.front()}), initial.size());
}

}  // namespace netc::layers
