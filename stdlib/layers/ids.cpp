#include "netc/layers/ids.h"

#include <ranges>

#include "ir/define_layer.h"
#include "stdlib/layers/common.h"

namespace netc {
namespace {

using ir::BinaryKind;
using ir::Value;

}  // namespace

NETC_FAMILY("Ids");

NETC_LAYER(max_id, OneInput, "The position of the first greatest value in each row.",
           "[N] → id[N]") {
  return e.ops().add(ir::ArgMax{}, {e.floats(layer.input)});
}

NETC_LAYER(sampling_id, OneInput, "An id drawn at random from each row of probabilities.",
           "[N] → id[N]") {
  ir::Builder& ops = e.ops();
  Value* x = e.floats(layer.input);
  const std::int64_t range = layers::countable(e, x->type.size(), "input");
  return ops.add(ir::ToId{range}, {ops.add(ir::Draw{}, {x, ops.random(x, 1)})});
}

NETC_LAYER(eos, Eos, "1 where the id is eos_id, and otherwise 0.", "id[N] → id[2]") {
  ir::Builder& ops = e.ops();
  Value* ids = e.ids(layer.input);
  if (e.at_least(0, *layer.eos_id, "eos_id") >= layers::countable(e, ids->type.range, "input")) {
    ir::fail_at("eos_id", "eos_id is {}, but {}", *layer.eos_id, e.describe(layer.input));
  }
  Value* eos_id = ops.literal(static_cast<float>(*layer.eos_id));
  return ops.add(ir::ToId{2},
                 {ops.binary(BinaryKind::equal, ops.add(ir::ToFloat{}, {ids}), eos_id)});
}

NETC_LAYER(multiplex, Multiplex,
           "For each row, that of input[1 + id], where input[0] holds the ids.",
           "id, [D], [D], ... → [D]") {
  if (layer.input.size() < 2) {
    ir::fail_at("input", "multiplex needs ids, and then the layers that they choose from");
  }
  ir::Builder& ops = e.ops();
  Value* ids = e.ids(layer.input.front());
  layers::check_one_level(e, layer.input);
  ir::Values candidates;
  for (const Layer& input : layer.input | std::views::drop(1)) {
    Value* candidate = layers::partner(e, layer.input[1], input, "input");
    candidates.push_back(ops.reshape(candidate, {1, candidate->type.size()}));
  }
  return ops.reshape(ops.add(ir::Pick{}, {ops.concat(candidates), ids}),
                     e.floats(layer.input[1])->type.shape);
}

}  // namespace netc
