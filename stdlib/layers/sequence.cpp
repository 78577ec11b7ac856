#include "netc/layers/sequence.h"

#include <array>
#include <utility>

#include "ir/define_layer.h"
#include "stdlib/layers/common.h"

namespace netc {
namespace {

using ir::Value;

// A value whose layout has the segments, and the level that has one row for each of them.
struct Segments {
  Value* layout;
  Level level;
};

template <class Options>
Segments segments_of(const ir::Emitter& e, const Options& layer, bool short_window_first) {
  Value* x = e.sequence(layer.input);
  const bool inner = layer.agg_level == AggregateLevel::to_sequence;
  if (inner && x->type.level != Level::nested) {
    ir::fail_at("agg_level", "agg_level=to_sequence needs a nested sequence, but {}",
                e.describe(layer.input));
  }
  if (layer.stride == -1) {
    return {.layout = x, .level = inner ? Level::sequence : Level::sample};
  }
  if (x->type.level != Level::sequence) {
    ir::fail_at("stride", "a stride needs a plain sequence, but {}", e.describe(layer.input));
  }
  const ir::Windows windows{.stride = e.at_least(1, layer.stride, "stride"),
                            .short_first = short_window_first};
  return {.layout = e.ops().add(windows, {x}), .level = Level::sequence};
}

Value* end_of(const ir::Emitter& e, const SequenceEnd& layer, bool last) {
  const auto [layout, level] = segments_of(e, layer, !last);
  Value* ends = e.ops().add(ir::Ends{.level = level, .last = last}, {layout});
  return e.ops().add(ir::Gather{.fill = 0}, {e.value(layer.input), ends});
}

ir::Reduction reduction_of(const Pooling& layer) {
  constexpr std::array reductions{ir::Reduction::max, ir::Reduction::mean, ir::Reduction::sum,
                                  ir::Reduction::sum_over_sqrt};
  const size_t index = std::to_underlying(layer.pooling_type);
  if (index >= reductions.size()) {
    ir::fail_at("pooling_type", "{} is for images; a sequence takes max, avg, sum or square_root_n",
                words_of(layer.pooling_type).at(index));
  }
  if (layer.output_max_index && layer.pooling_type != PoolingType::max) {
    ir::fail_at("output_max_index", "output_max_index needs pooling_type=max");
  }
  return layer.output_max_index ? ir::Reduction::argmax : reductions.at(index);
}

}  // namespace

NETC_FAMILY("Sequences");

NETC_LAYER(
    pooling, Pooling,
    "The max, avg, sum or sum / sqrt(length) of each sequence, sub-sequence or window of `stride` "
    "rows, plus bias. output_max_index gives where in it each maximum is. An empty one gives "
    "zeros.",
    "sequence<[D]> → [D], or with a stride or agg_level=to_sequence, sequence<[D]>; bias [D]") {
  ir::Values operands{e.floats(layer.input)};
  const auto [layout, level] = segments_of(e, layer, false);
  if (layer.stride != -1) {
    operands.push_back(layout);
  }
  const ir::SegmentReduce op{.kind = reduction_of(layer), .level = level};
  return layers::add_bias(e, e.ops().add(op, operands), layer.bias_attr);
}

NETC_LAYER(first_seq, SequenceEnd,
           "The first row of each sequence, sub-sequence or window of `stride` rows, of which the "
           "short one is first.",
           "as pooling") {
  return end_of(e, layer, false);
}

NETC_LAYER(last_seq, SequenceEnd,
           "The last row of each sequence, sub-sequence or window of `stride` rows, of which the "
           "short one is last.",
           "as pooling") {
  return end_of(e, layer, true);
}

NETC_LAYER(expand, Expand,
           "Each row of `input`, repeated over its sequence in `expand_as`, plus bias.",
           "[D], a sequence → sequence<[D]>; sequence<[D]>, a nested one → nested<[D]>; bias [D]") {
  Value* x = layer.bias_attr.attr ? e.floats(layer.input) : e.value(layer.input);
  Value* like = e.sequence(layer.expand_as, "expand_as");
  if (x->type.level >= like->type.level) {
    ir::fail_at("input",
                "expand needs an input with fewer sequence levels than expand_as, but {} and {}",
                e.describe(layer.input), e.describe(layer.expand_as));
  }
  if (layer.expand_level &&
      (*layer.expand_level == ExpandLevel::from_sequence) != (x->type.depth() > 0)) {
    ir::fail_at("expand_level", "expand_level={} does not fit the input: {}",
                words_of(ExpandLevel{}).at(std::to_underlying(*layer.expand_level)),
                e.describe(layer.input));
  }
  return layers::add_bias(e, e.ops().expand(x, like), layer.bias_attr);
}

NETC_LAYER(kmax_seq_score, KmaxSeqScore,
           "The positions of the beam_size best scores of each innermost sequence, best first, as "
           "floats, and then -1.",
           "sequence<[1]> → [beam_size]") {
  e.sequence(layer.input);
  return e.ops().add(ir::SegmentTopK{e.at_least(1, layer.beam_size, "beam_size")},
                     {layers::sized(e, layer.input, 1, "input")});
}

}  // namespace netc
