// Recurrent layers, and their single steps.
#include <array>

#include "compiler/paddle/translation.h"

namespace netc::paddle {
namespace {

// The weights of the two gates, and after them those of the candidate.
Expression gru_weight(const Translation& layer) {
  const std::int64_t size = layer.size();
  return layer.weight(0, {{3 * size, size}, {{size, 2 * size}, {size, size}}});
}

Expression recurrent(Translation& layer) {
  layer.ignore_sub_sequences();
  return call("recurrent", {{"input", layer.input(0)},
                            {"reverse", layer.config().reversed()},
                            {"param_attr", layer.matrices(1, layer.size())}});
}

Expression lstmemory(Translation& layer) {
  const LayerConfig& config = layer.config();
  layer.ignore_sub_sequences();
  return call("lstmemory",
              {{"input", layer.input(0)},
               {"size", layer.size()},
               {"reverse", config.reversed()},
               {"gate_act", activation(config.active_gate_type())},
               {"state_act", activation(config.active_state_type())},
               {"param_attr", layer.weight(0, Layout::matrix(layer.size(), 4 * layer.size()))}});
}

Expression grumemory(Translation& layer) {
  layer.ignore_sub_sequences();
  return call("grumemory", {{"input", layer.input(0)},
                            {"size", layer.size()},
                            {"reverse", layer.config().reversed()},
                            {"gate_act", activation(layer.config().active_gate_type())},
                            {"param_attr", gru_weight(layer)}});
}

Expression lstm_step(Translation& layer) {
  return call("lstm_step", {{"input", layer.input(0)},
                            {"state", layer.input(1)},
                            {"size", layer.size()},
                            {"gate_act", activation(layer.config().active_gate_type())},
                            {"state_act", activation(layer.config().active_state_type())}});
}

Expression gru_step(Translation& layer) {
  return call("gru_step", {{"input", layer.input(0)},
                           {"output_mem", layer.input(1)},
                           {"size", layer.size()},
                           {"gate_act", activation(layer.config().active_gate_type())},
                           {"param_attr", gru_weight(layer)}});
}

Expression get_output(Translation& layer) {
  return call("get_output", {{"input", layer.input_with_secondary_outputs(0)},
                             {"arg_name", string_literal(layer.link(0).input_layer_argument())}});
}

// Of the cells, only lstmemory took notice of `drop_rate` and of error clipping.
constexpr auto no_dropout = LayerType::Finish::activation;

constexpr auto types = std::to_array<LayerType>({
    {"gated_recurrent", 1, 1, grumemory, demand_sequences, no_dropout},
    {"get_output", 1, 1, get_output, nullptr, no_dropout},
    {"gru_step", 2, 2, gru_step, nullptr, no_dropout},
    {"lstm_step", 2, 2, lstm_step, nullptr, no_dropout},
    {"lstmemory", 1, 1, lstmemory, demand_sequences},
    {"recurrent", 1, 1, recurrent, demand_sequences, no_dropout},
});

}  // namespace

LayerTypes recurrent_types() {
  return types;
}

}  // namespace netc::paddle
