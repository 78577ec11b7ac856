// The example networks, written with the C++ builder.
#include <doctest/doctest.h>

#include "netc/layers.h"
#include "netc/network.h"
#include "netc/source.h"
#include "tests/dsl/support.h"

namespace netc::test {
namespace {

Model example(const std::string& name) {
  return load_network(source_dir() / "examples" / name / (name + ".net"));
}

TEST_CASE("mnist is the same in C++ and in text") {
  Network net;
  auto image = net.data("image", dense_vector(784));
  auto label = net.data("label", integer_value(10));
  auto hidden = fc({.input = image, .size = 200, .act = relu, .name = "hidden"});
  auto prediction = fc({.input = hidden, .size = 10, .act = softmax, .name = "prediction"});
  net.output(prediction);
  net.minimize(classification_cost({.input = prediction, .label = label, .name = "cost"}));

  CHECK(dump(net) == dump(example("mnist")));
  CHECK(parameter_names(net) == "hidden.weight hidden.bias prediction.weight prediction.bias");
}

TEST_CASE("norm_lstm is the same in C++ and in text") {
  const std::int64_t hidden = 256;
  Network net;
  auto frames = net.data("frames", dense_vector_sequence(256));
  auto cell = [&](const Layer& x) {
    auto h_before = net.memory({.name = "h", .size = hidden, .memory_name = "h_before"});
    auto c_before = net.memory({.name = "c", .size = hidden, .memory_name = "c_before"});
    auto gates = fc({.input = {x, h_before}, .size = 4 * hidden, .act = linear, .name = "gates"});
    auto normed = layer_norm({.input = gates, .name = "normed"});
    auto [i, f, g, o] = unpack({"i", "f", "g", "o"}, split({.input = normed, .parts = 4}));
    auto c = named("c", sigmoid(f) * c_before + sigmoid(i) * tanh(g));
    auto shown = layer_norm({.input = c, .name = "shown"});
    return named("h", sigmoid(o) * tanh(shown));
  };
  net.output(net.recurrent_group({.step = cell, .input = frames, .name = "states"}));

  CHECK(dump(net) == dump(example("norm_lstm")));
  CHECK(parameter_names(net) ==
        "states.gates.weight0 states.gates.weight1 states.gates.bias states.normed.weight "
        "states.normed.bias states.shown.weight states.shown.bias");
}

TEST_CASE("seq2seq is the same in C++ and in text") {
  const std::int64_t hidden = 256;
  const std::int64_t phones = 74;
  Network net;
  auto source = net.data("source", integer_value_sequence(30));
  auto letters = embedding({.input = source, .size = 256, .name = "letters"});
  auto encoded =
      net.call("bidirectional_gru",
               {{"input", letters}, {"size", hidden}, {"return_seq", true}, {"name", "encoded"}});
  auto keys =
      fc({.input = encoded, .size = hidden, .act = linear, .bias_attr = false, .name = "keys"});
  auto boot = fc({.input = first_seq({encoded}), .size = hidden, .act = tanh, .name = "boot"});

  auto decode = [&](const Layer& values, const Layer& projected, const Layer& word) {
    auto before = net.memory({.name = "state", .boot_layer = boot, .memory_name = "before"});
    auto context = net.call("simple_attention", {{"encoded_sequence", values},
                                                 {"encoded_proj", projected},
                                                 {"decoder_state", before},
                                                 {"name", "context"}});
    Mixed gates{.size = 3 * hidden, .name = "gates"};
    gates += full_matrix_projection({context});
    gates += full_matrix_projection({word});
    auto state =
        gru_step({.input = mixed(gates), .output_mem = before, .size = hidden, .name = "state"});
    return fc({.input = state, .size = phones, .act = softmax, .name = "scores"});
  };

  auto target = net.data("target", integer_value_sequence(phones));
  auto target_next = net.data("target_next", integer_value_sequence(phones));
  auto words = embedding({.input = target, .size = 256, .name = "words"});
  auto decoder = net.recurrent_group({.step = decode,
                                      .input = {static_input(encoded), static_input(keys), words},
                                      .name = "decoder"});
  net.minimize(classification_cost({.input = decoder, .label = target_next, .name = "cost"}));
  net.output(net.beam_search(
      {.step = decode,
       .input = {static_input(encoded), static_input(keys), generated_input({.embedding = words})},
       .bos_id = 0,
       .eos_id = 1,
       .beam_size = 5,
       .max_length = 50,
       .share = decoder,
       .name = "translation"}));

  CHECK(dump(net) == dump(example("seq2seq")));
  CHECK(parameter_names(net) ==
        "letters.weight encoded.forward.projected.weight encoded.forward.weight "
        "encoded.forward.bias encoded.backward.projected.weight encoded.backward.weight "
        "encoded.backward.bias keys.weight boot.weight boot.bias words.weight "
        "decoder.context.query.weight decoder.context.weights.weight decoder.gates.weight0 "
        "decoder.gates.weight1 decoder.state.weight decoder.state.bias decoder.scores.weight "
        "decoder.scores.bias");
}

}  // namespace
}  // namespace netc::test
