// Layers that pool, expand, join and cut sequences.
#include <algorithm>
#include <array>
#include <ranges>

#include "compiler/paddle/translation.h"

namespace netc::paddle {
namespace {

bool works_on_sub_sequences(const LayerConfig& config) {
  if (config.trans_type() != "seq" && config.trans_type() != "non-seq") {
    ir::fail("Paddle has no trans_type '{}'", config.trans_type());
  }
  return config.trans_type() == "seq";
}

Expression aggregate(const Translation& layer, const char* function) {
  const LayerConfig& config = layer.config();
  return call(function,
              {{"input", layer.input(0)},
               {"agg_level", works_on_sub_sequences(config) ? "to_sequence" : "to_no_sequence"},
               {"stride", config.seq_pool_stride() > 0 ? config.seq_pool_stride() : -1}});
}

void demand_aggregate(const Node& node, Demands& demands) {
  Demand& input = demands.inputs[0];
  if (works_on_sub_sequences(*node.config)) {
    input = {.depths = nested, .relation = Relation::deeper};
  } else if (node.config->seq_pool_stride() > 0) {
    input.depths = sequence;
  } else {
    input = whole_sequences();
    demands.own_depths = row;
  }
}

Expression max_pooling(Translation& layer) {
  const bool gives_index = layer.config().output_max_index();
  if (gives_index) {
    layer.workspace().meet_quirk(
        "with output_max_index, Paddle gave row numbers in the whole batch, and not positions in "
        "the sequence, so a sample's result depended on those before it");
  }
  return aggregate(layer, "pooling").with("output_max_index", gives_index);
}

Expression average_pooling(Translation& layer) {
  const std::string& strategy = layer.config().average_strategy();
  if (strategy != "average" && strategy != "sum" && strategy != "squarerootn") {
    ir::fail("Paddle has no average_strategy '{}'", strategy);
  }
  const char* otherwise = strategy == "sum" ? "sum" : "square_root_n";
  return aggregate(layer, "pooling")
      .with("pooling_type", strategy == "average" ? "avg" : otherwise);
}

Expression sequence_end(Translation& layer) {
  return aggregate(layer, layer.config().select_first() ? "first_seq" : "last_seq");
}

Expression expand(Translation& layer) {
  return call("expand", {{"input", layer.input(0)}, {"expand_as", layer.input(1)}});
}

void demand_expand(const Node& node, Demands& demands) {
  const bool from_sequence = works_on_sub_sequences(*node.config);
  demands.inputs = {
      {.depths = from_sequence ? sequence : row, .relation = Relation::unrelated},
      {.elements = any_element, .depths = from_sequence ? nested : sequence | nested}};
}

Expression seq_concat(Translation& layer) {
  layer.ignore_sub_sequences();
  return call("seq_concat", {{"a", layer.input(0)}, {"b", layer.input(1)}});
}

void demand_concat(const Node& /*node*/, Demands& demands) {
  demands.own_depths = sequence;
  std::ranges::fill(demands.inputs, whole_sequences());
}

Expression seq_reshape(Translation& layer) {
  layer.ignore_sub_sequences();
  return call("seq_reshape", {{"input", layer.input(0)}, {"reshape_size", layer.size()}});
}

void demand_reshape(const Node& /*node*/, Demands& demands) {
  demands.own_depths = sequence;
  demands.inputs[0] = {.usual_depths = sequence, .relation = Relation::unrelated};
}

// Several slices of a plain sequence became so many sequences of the batch.
Expression seq_slice(Translation& layer) {
  const bool has_both = layer.input_count() == 3;
  const bool has_starts = has_both || layer.config().select_first();
  const bool has_ends = has_both || !has_starts;
  const Expression slices =
      call("seq_slice", {{"input", layer.input(0)},
                         {"starts", has_starts ? layer.input(1) : Expression()},
                         {"ends", has_ends ? layer.input(layer.input_count() - 1) : Expression()}});
  const Node& indices = *layer.node().inputs[1];
  const std::int64_t count =
      indices.config->type() == "kmax_seq_score" ? indices.config->beam_size() : indices.size();
  return layer.depth(0) == 1 && count > 1 ? call("whole_batch", {{"input", slices}}) : slices;
}

void demand_slice(const Node& /*node*/, Demands& demands) {
  demands.inputs[0].depths = sequence | nested;
  for (Demand& indices : demands.inputs | std::views::drop(1)) {
    indices.relation = Relation::shallower;
  }
}

Expression sub_seq(Translation& layer) {
  layer.ignore_sub_sequences();
  return call("sub_seq",
              {{"input", layer.input(0)}, {"offsets", layer.input(1)}, {"sizes", layer.input(2)}});
}

void demand_sub_seq(const Node& node, Demands& demands) {
  demands.own_depths = sequence;
  demands.inputs[0] = whole_sequences();
  for (const int index : {1, 2}) {
    demands.inputs[index] = demand_position(*node.inputs[index]);
    demands.inputs[index].usual_depths = sequence;
  }
}

Expression sub_nested_seq(Translation& layer) {
  return call("sub_nested_seq", {{"input", layer.input(0)}, {"selected_indices", layer.input(1)}});
}

void demand_sub_nested(const Node& /*node*/, Demands& demands) {
  demands.inputs = {{.depths = nested}, {.depths = row, .relation = Relation::unrelated}};
}

Expression kmax_seq_score(Translation& layer) {
  return call("kmax_seq_score",
              {{"input", layer.input(0)}, {"beam_size", layer.config().beam_size()}});
}

void demand_scores(const Node& /*node*/, Demands& demands) {
  demands.inputs[0] = {.depths = sequence | nested, .relation = Relation::deeper};
}

Expression row_conv(Translation& layer) {
  const std::int64_t length = layer.link(0).row_conv_conf().context_length();
  layer.ignore_sub_sequences();
  return call("row_conv", {{"input", layer.input(0)},
                           {"context_len", length},
                           {"param_attr", layer.weight(0, {{length, layer.width(0)}})}});
}

constexpr auto types = std::to_array<LayerType>({
    {"average", 1, 1, average_pooling, demand_aggregate},
    {"expand", 2, 2, expand, demand_expand},
    {"kmax_seq_score", 1, 1, kmax_seq_score, demand_scores},
    {"max", 1, 1, max_pooling, demand_aggregate},
    {"row_conv", 1, 1, row_conv, demand_sequences},
    {"seq_slice", 2, 3, seq_slice, demand_slice},
    {"seqconcat", 2, 2, seq_concat, demand_concat},
    {"seqlastins", 1, 1, sequence_end, demand_aggregate},
    {"seqreshape", 1, 1, seq_reshape, demand_reshape},
    {"sub_nested_seq", 2, 2, sub_nested_seq, demand_sub_nested},
    {"subseq", 3, 3, sub_seq, demand_sub_seq},
});

}  // namespace

LayerTypes sequence_types() {
  return types;
}

}  // namespace netc::paddle
