// Costs, and the decoder that goes with one of them.
#include <algorithm>
#include <array>

#include "compiler/paddle/translation.h"

namespace netc::paddle {
namespace {

// A third input is a weight.
Expression cost(const Translation& layer, const char* function) {
  return call(function, {{"input", layer.input(0)},
                         {"label", layer.optional_input(1)},
                         {"weight", layer.optional_input(2)}});
}

void demand_class(const Node& node, Demands& demands) {
  demands.inputs[1] = {.elements = ids, .range = node.inputs[0]->size()};
}

void demand_classes(const Node& node, Demands& demands) {
  demands.inputs[1] = {.elements = dense | ids | sparse_binary, .range = node.inputs[0]->size()};
}

void demand_binary_class(const Node& /*node*/, Demands& demands) {
  demands.inputs[1] = {.elements = ids, .range = 2};
}

Expression selfnorm_cost(Translation& layer) {
  return cost(layer, "cross_entropy_with_selfnorm_cost")
      .with("softmax_selfnorm_alpha", layer.config().softmax_selfnorm_alpha());
}

Expression huber_regression_cost(Translation& layer) {
  return cost(layer, "huber_regression_cost").with("delta", layer.config().delta());
}

Expression soft_binary_cost(Translation& layer) {
  const std::string x = layer.input(0).text();
  const std::string y = layer.input(1).text();
  return call("sum_cost",
              {{"input", ir::format("({1} - 1) * log(1 - {0}) - {1} * log({0})", x, y)}});
}

// Paddle clipped the difference of the two sides.
Expression rank_cost(Translation& layer) {
  constexpr int limit = 40;
  const std::string right = layer.input(1).text();
  const std::string margin = ir::format("{} - {}", layer.input(0).text(), right);
  return call("rank_cost",
              {{"left", call("clip", {{"input", margin}, {"min", -limit}, {"max", limit}})},
               {"right", "0 * " + right},
               {"label", layer.input(2)},
               {"weight", layer.optional_input(3)}});
}

void demand_rank(const Node& /*node*/, Demands& demands) {
  demands.inputs[2] = {.elements = dense | ids, .range = 2};
}

Expression with_transitions(Translation& layer, const char* function) {
  layer.ignore_sub_sequences();
  return cost(layer, function)
      .with("size", layer.size())
      .with("param_attr", layer.weight(0, {{layer.size() + 2, layer.size()}}));
}

void demand_tags(const Node& node, Demands& demands) {
  demands.inputs[0].depths = sequence | nested;
  if (demands.inputs.size() > 1) {
    demands.inputs[1] = {.elements = ids, .range = node.size()};
  }
}

// The cost, and its weight, have one row for each sequence.
void demand_labelled_sequence(const Node& node, Demands& demands) {
  demands.own_depths = row;
  demands.inputs[0] = whole_sequences();
  const std::int64_t classes = node.size() - (node.config->type() == "ctc" ? 1 : 0);
  demands.inputs[1] = whole_sequences(ids, classes);
}

Expression ctc(Translation& layer) {
  const LayerConfig& config = layer.config();
  layer.ignore_sub_sequences();
  return cost(layer, config.type().c_str())
      .with("size", layer.size())
      .with("blank", config.type() == "warp_ctc" ? config.blank() : Expression())
      .with("norm_by_times", config.norm_by_times())
      .with("zero_infinity", true);
}

// The label follows the inputs that have weights.
int label_index(const LayerConfig& config) {
  const auto label =
      std::ranges::find_if_not(config.inputs(), &InputConfig::has_input_parameter_name);
  const auto index = static_cast<int>(label - config.inputs().begin());
  const int most_after = config.type() == "nce" ? 2 : 1;
  if (index == 0 || label == config.inputs().end() || config.inputs_size() - index > most_after) {
    ir::fail("it needs inputs with weights, and then a label");
  }
  return index;
}

Expression sampled_cost(const Translation& layer, const char* function, std::int64_t rows) {
  const int label = label_index(layer.config());
  return call(function, {{"input", layer.inputs(label)},
                         {"label", layer.input(label)},
                         {"weight", layer.optional_input(label + 1)},
                         {"num_classes", layer.config().num_classes()},
                         {"param_attr", layer.tables(label, rows)}});
}

Expression nce(Translation& layer) {
  const LayerConfig& config = layer.config();
  return sampled_cost(layer, "nce", config.num_classes())
      .with("num_neg_samples", config.num_neg_samples())
      .with("neg_distribution", list_of(config.neg_sampling_dist()));
}

Expression hsigmoid(Translation& layer) {
  return sampled_cost(layer, "hsigmoid", std::int64_t{layer.config().num_classes()} - 1)
      .with("pad_paths", true);
}

void demand_sampled(const Node& node, Demands& demands) {
  demands.inputs[label_index(*node.config)] = {
      .elements = node.config->type() == "nce" ? ids | sparse_binary : ids,
      .range = node.config->num_classes()};
}

Expression lambda_cost(Translation& layer) {
  layer.ignore_sub_sequences();
  return layer.divided_again(
      call("lambda_cost", {{"input", layer.input(0)},
                           {"score", layer.input(1)},
                           {"NDCG_num", layer.config().ndcg_num()},
                           {"max_sort_size", layer.config().max_sort_size()}}));
}

Expression cross_entropy_over_beam(Translation& layer) {
  Expressions expansions;
  for (int first = 0; first < layer.input_count(); first += 3) {
    expansions.push_back(call("beam_input", {{"candidate_scores", layer.input(first)},
                                             {"selected_candidates", layer.input(first + 1)},
                                             {"gold", layer.input(first + 2)}}));
  }
  return call("cross_entropy_over_beam", {{"input", list_of(expansions)}});
}

void demand_expansions(const Node& node, Demands& demands) {
  if (node.inputs.size() % 3 != 0) {
    ir::fail("it needs three inputs for each expansion, but has {}", node.inputs.size());
  }
  demands.own_depths = row;
  for (size_t first = 0; first < node.inputs.size(); first += 3) {
    const Depths scores = first == 0 ? sequence : nested;
    demands.inputs[first] = {.depths = scores, .relation = Relation::unrelated};
    demands.inputs[first + 1] = {.depths = scores >> 1, .relation = Relation::unrelated};
    demands.inputs[first + 2] = demand_position(*node.inputs[first + 2]);
  }
}

using T = Translation;
constexpr auto scaled = LayerType::Finish::cost;
constexpr auto plain = LayerType::Finish::plain_cost;

constexpr auto types = std::to_array<LayerType>({
    {"crf", 2, 3, [](T& layer) { return with_transitions(layer, "crf"); }, demand_labelled_sequence,
     scaled},
    {"crf_decoding", 1, 2, [](T& layer) { return with_transitions(layer, "crf_decoding"); },
     demand_tags},
    {"cross_entropy_over_beam", 3, many, cross_entropy_over_beam, demand_expansions, plain},
    {"ctc", 2, 2, ctc, demand_labelled_sequence, plain},
    {"hsigmoid", 2, many, hsigmoid, demand_sampled, plain},
    {"huber_classification", 2, 2,
     [](T& layer) { return cost(layer, "huber_classification_cost"); }, demand_binary_class,
     scaled},
    {"huber_regression", 2, 2, huber_regression_cost, nullptr, scaled},
    {"lambda_cost", 2, 2, lambda_cost, demand_sequences, plain},
    {"multi-class-cross-entropy", 2, 3, [](T& layer) { return cost(layer, "cross_entropy_cost"); },
     demand_class, scaled},
    {"multi_binary_label_cross_entropy", 2, 2,
     [](T& layer) { return cost(layer, "multi_binary_label_cross_entropy_cost"); }, demand_classes,
     scaled},
    {"multi_class_cross_entropy_with_selfnorm", 2, 2, selfnorm_cost, demand_class, scaled},
    {"nce", 2, many, nce, demand_sampled, plain},
    {"rank-cost", 3, 4, rank_cost, demand_rank, plain},
    {"smooth_l1", 2, 2, [](T& layer) { return cost(layer, "smooth_l1_cost"); }, nullptr, scaled},
    {"soft_binary_class_cross_entropy", 2, 2, soft_binary_cost, nullptr, scaled},
    {"square_error", 2, 3, [](T& layer) { return cost(layer, "square_error_cost"); }, nullptr,
     scaled},
    {"sum_cost", 1, 1, [](T& layer) { return cost(layer, "sum_cost"); }, nullptr, plain},
    {"warp_ctc", 2, 2, ctc, demand_labelled_sequence, plain},
});

}  // namespace

LayerTypes cost_types() {
  return types;
}

}  // namespace netc::paddle
