// Paddle's LSTM and GRU. The caller projects the input to 4 or 3 times the size first.
//
// LSTM, with rows in the order candidate, input, forget, output, and peepholes p:
//   i = gate_act(z_i + c' p_i)     f = gate_act(z_f + c' p_f)     c = act(z_g) i + c' f
//   o = gate_act(z_o + c p_o)      h = o state_act(c)
//
// GRU, with rows in the order update, reset, candidate:
//   [u r] = gate_act(x_ur + W_ur h' + b_ur)     g = act(x_c + W_c (r h') + b_c)
//   h = (1 - u) h' + u g
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "netc/layers/activations.h"

namespace netc {

/// Its weight is [4 size, size], and its bias the four gates' and then the three peepholes.
struct Lstmemory {
  Layer input{};
  std::optional<std::int64_t> size{};
  bool reverse = false;
  BuiltinActivation act = tanh;
  BuiltinActivation gate_act = sigmoid;
  BuiltinActivation state_act = tanh;
  std::optional<ParamAttr> param_attr{};
  BiasAttr bias_attr = true;
  std::optional<Layer> share{};
  std::optional<std::string> name{};
};
Layer lstmemory(const Lstmemory& options, Caller where = Caller::current());

/// It has no weight, and its bias is the three peepholes. Its secondary output "state" is c.
struct LstmStep {
  Layer input{};
  Layer state{};
  std::optional<std::int64_t> size{};
  BuiltinActivation act = tanh;
  BuiltinActivation gate_act = sigmoid;
  BuiltinActivation state_act = tanh;
  BiasAttr bias_attr = true;
  std::optional<Layer> share{};
  std::optional<std::string> name{};
};
Layer lstm_step(const LstmStep& options, Caller where = Caller::current());

/// Its weight is [3 size, size], and its bias [3 size].
struct Grumemory {
  Layer input{};
  std::optional<std::int64_t> size{};
  bool reverse = false;
  BuiltinActivation act = tanh;
  BuiltinActivation gate_act = sigmoid;
  std::optional<ParamAttr> param_attr{};
  BiasAttr bias_attr = true;
  std::optional<Layer> share{};
  std::optional<std::string> name{};
};
Layer grumemory(const Grumemory& options, Caller where = Caller::current());

/// One step, with the parameters of grumemory.
struct GruStep {
  Layer input{};
  Layer output_mem{};
  std::optional<std::int64_t> size{};
  BuiltinActivation act = tanh;
  BuiltinActivation gate_act = sigmoid;
  std::optional<ParamAttr> param_attr{};
  BiasAttr bias_attr = true;
  std::optional<Layer> share{};
  std::optional<std::string> name{};
};
Layer gru_step(const GruStep& options, Caller where = Caller::current());

Layer gru_step_naive(const GruStep& options, Caller where = Caller::current());

struct Recurrent {
  Layer input{};
  BuiltinActivation act = tanh;
  bool reverse = false;
  std::optional<ParamAttr> param_attr{};
  BiasAttr bias_attr = true;
  std::optional<Layer> share{};
  std::optional<std::string> name{};
};
Layer recurrent(const Recurrent& options, Caller where = Caller::current());

}  // namespace netc
