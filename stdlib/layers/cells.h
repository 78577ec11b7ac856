// What the built-in recurrent layers share.
#pragma once

#include <cstdint>
#include <functional>

#include "ir/builder.h"

namespace netc::layers {

/// Blocks [first, first + count) of `size` items each. Null stays null.
ir::Value* blocks(ir::Builder& ops, ir::Value* x, std::int64_t size, std::int64_t first,
                  std::int64_t count = 1);

/// Gives the next states, of which the first is the output.
using Cell = std::function<ir::Values(ir::Value* x, const ir::Values& states)>;

struct Run {
  ir::Value* outputs;
  ir::Values final_states;  ///< With a row for each innermost sequence.
};

/// Runs a cell over each innermost sequence. An initial state is shared, or has a row a sample.
Run run_cell(ir::Builder& ops, ir::Value* x, bool reverse, const ir::Values& initial,
             const Cell& cell);

}  // namespace netc::layers
