// print_network gives text that compiles back to the same model.
#include <doctest/doctest.h>

#include <nlohmann/json.hpp>

#include <array>
#include <format>
#include <fstream>
#include <random>

#include "netc/layers.h"
#include "netc/network.h"
#include "netc/source.h"
#include "tests/dsl/support.h"

namespace netc::test {
namespace {

void check_round_trip(const Model& model) {
  const Folder folder;
  for (const auto& [name, contents] : model.assets) {
    folder.write(name, contents);
  }
  const std::string text = print_network(model);
  INFO(text);
  const Model again = load_network(folder.write("printed.net", text));
  CHECK(dump(again) == dump(model));
  CHECK(again.assets == model.assets);
}

// Every layer is four floats wide, so that any can feed any other.
class RandomNetwork {
 public:
  explicit RandomNetwork(unsigned seed) : random_(seed) {
    sequence_ = net_.data("in put", dense_vector_sequence(4));
    words_ = embedding({.input = net_.data("if", integer_value(4)), .size = 4, .name = "words"});
    std::vector<Layer> rows{words_};
    grow(rows, 12);
    net_.output(rows.back());
  }

  Model model() const { return net_; }

 private:
  size_t below(size_t bound) { return random_() % bound; }
  Layer any(const std::vector<Layer>& layers) { return layers[below(layers.size())]; }

  std::string odd_name() {
    static constexpr std::array names{"h",      "h",      "h_1",      "a.b",       "fc",
                                      "max",    "output", "_",        "0",         "return",
                                      "имя",    "{\"\\}", "a\nb\x01", "..",        ".up",
                                      "result", "input",  "h_step",   "remembered"};
    return names.at(below(names.size()));
  }

  std::string unique_name() { return std::format("{}{}", odd_name(), ++count_); }

  void grow(std::vector<Layer>& rows, int count) {
    for (int index = 0; index < count; ++index) {
      rows.push_back(add(rows));
    }
  }

  Layer add(const std::vector<Layer>& rows) {
    const Layer x = any(rows);
    switch (below(depth_ < 2 ? 9 : 7)) {
      case 0:
        return named(odd_name(), x * -0.1 - any(rows) / 3e20);
      case 1:
        return owners_.emplace_back(fc({.input = x, .size = 4, .name = unique_name()}));
      case 2:
        return owners_.empty()
                   ? relu(x)
                   : fc({.input = x, .size = 4, .share = any(owners_), .name = odd_name()});
      case 3:
        return mixed({.input = {full_matrix_projection({x, 4, ParamAttr{.name = "tied {"}}),
                                identity_projection({any(rows)})},
                      .act = [](const Layer& z) { return z * sigmoid(z); },
                      .name = odd_name()});
      case 4:
        return concat({named({odd_name(), odd_name()}, split({.input = x, .parts = 2}))});
      case 5:
        return named(odd_name(), x);
      case 6: {
        const Scope scope(net_, odd_name());
        return add(rows);
      }
      case 7:
        return last_seq({any(all_results(group(rows)))});
      default:
        return depth_ > 0 ? tanh(x) : search(rows);
    }
  }

  Layer step(std::vector<Layer> rows, const Layer& input) {
    ++depth_;
    const Memory before =
        below(2) == 0 ? net_.memory({.boot_layer = any(rows), .memory_name = odd_name()})
                      : net_.memory({.size = 4, .boot_bias = true, .memory_name = unique_name()});
    rows = {any(rows), input, before};
    grow(rows, 4);
    const Layer remembered = any(rows);
    before.set_input(remembered.id() == before.id() ? input : remembered);
    --depth_;
    return any(rows);
  }

  Layer group(const std::vector<Layer>& rows) {
    const auto cell = [&](const Layer& x) {
      const Layer result = step(rows, x);
      return below(2) == 0 ? std::vector{result} : std::vector{result, x};
    };
    return net_.recurrent_group(
        {.step = cell, .input = sequence_, .reverse = below(2) == 0, .name = unique_name()});
  }

  Layer search(const std::vector<Layer>& rows) {
    const Layer ids = net_.beam_search({.step = [&](const Layer& word) { return step(rows, word); },
                                        .input = generated_input({.embedding = words_}),
                                        .bos_id = 0,
                                        .eos_id = 1,
                                        .beam_size = 2,
                                        .rule = SearchRule::paddle,  // It takes any step.
                                        .name = unique_name()});
    return pooling({get_output({.input = ids, .arg_name = {"scores"}})}) * any(rows);
  }

  std::mt19937 random_;
  Network net_;
  Layer sequence_;
  Layer words_;
  std::vector<Layer> owners_;
  int count_ = 0;
  int depth_ = 0;
};

TEST_CASE("random networks print and compile back") {
  for (unsigned seed = 0; seed < 150; ++seed) {
    INFO(seed);
    check_round_trip(RandomNetwork(seed).model());
  }
}

TEST_CASE("every example and every recorded case prints and compiles back") {
  for (const char* folder : {"examples", "tests/data"}) {
    for (const std::filesystem::path& file :
         std::filesystem::recursive_directory_iterator(source_dir() / folder)) {
      if (file.extension() == ".net") {
        INFO(file);
        check_round_trip(load_network(file));
      }
    }
  }
}

TEST_CASE("every layer, with each of its recorded options, prints and compiles back") {
  for (const std::filesystem::path& file :
       std::filesystem::directory_iterator(source_dir() / "tests/data/reference/layers")) {
    std::ifstream cases(file);
    for (std::string line; std::getline(cases, line);) {
      check_round_trip(parse_network(nlohmann::json::parse(line).at("network").get<std::string>()));
    }
  }
}

TEST_CASE("every kind of argument and of data compiles back") {
  const Model model = compile(R"(
    tags = data(sparse_binary_vector(7))
    counts = data(sparse_float_vector_sub_sequence(7))
    assert tags.size == 7 and counts.shape == [7] and counts.depth == 2
    volume = data(dense_vector(48), height=3, width=4, depth=2)
    image = data(dense_vector(32), height=4, width=4)
    parts = concat([x, full_matrix_projection(tags, 2), slice_projection(x, [[1, 3]])])
    terms = mixed(input=[slice_projection(x, [[0, 1], [1, 4]]), dotmul_operator(x, x, scale=-0.5)])
    boxes = priorbox(image, image, aspect_ratio=[2, 0.5], variance=[0.1, 0.1, 0.2, 0.2], min_size=[1])
    turned = transpose(softmax(reshape(image, [2, -1]), axis=1), axes=[])
    scores = data(dense_vector_sequence(1))
    beam = beam_input(scores, kmax_seq_score(scores, 2), data(integer_value(5), name="gold"))
    cost = cross_entropy_over_beam(beam))");
  CHECK(type_of(model, "volume") == "float[2, 2, 3, 4]");
  check_round_trip(model);
}

TEST_CASE("images, rules, positions and partly shared parameters compile back") {
  check_round_trip(compile(R"(
    import std.networks
    image = data(dense_vector(32), height=4, width=4)
    normed = batch_norm(img_conv(image, 3, 2, padding=1), bias_attr=param_attr(name="shift"))
    again = batch_norm(normed, share=normed)
    gain = parameter([2, 2], param_attr(initial_min=-1, initial_max=1))
    gain = parameter([2, 2], share=gain)
    def step(id) { return memory("id", 9, boot_with_const_id=2), position(), position(3) }
    steps = recurrent_group(step, w)
    cells = lstmemory_group(s)
    minimize again
    checkpoint ignore "*.n"; checkpoint rename "a*" "b*"; checkpoint transpose "c")"));
}

TEST_CASE("a plain network prints as it was written") {
  const std::string text = R"(x = data(type=dense_vector(4))
hidden = fc(input=x, size=8, act=relu)
a, b = split(input=hidden, parts=2)
y = a * b

output y
)";
  CHECK(print_network(parse_network(text)) == text);
}

}  // namespace
}  // namespace netc::test
