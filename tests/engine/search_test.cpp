#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <nlohmann/json.hpp>
#include <numeric>
#include <ranges>

#include "netc/source.h"
#include "tests/engine/support.h"

namespace netc::test {
namespace {

using Ids = std::vector<std::int32_t>;

constexpr int vocabulary = 4;
constexpr std::int32_t bos = 0;
constexpr std::int32_t eos = 1;

// Three memories, of which `older` is read only through a memory, and attention.
constexpr std::string_view decoder = R"(
import std.networks
source = data(type=dense_vector_sequence(5))
keys = fc(input=source, size=6)
boot = fc(input=last_seq(source), size=7)

def step(word) {
  h_before = memory(name="h", size=7, boot_layer=boot)
  c_before = memory(name="c", size=7)
  delayed = memory(name="older", size=3)
  context = simple_attention(encoded_sequence=source, encoded_proj=keys, decoder_state=h_before)
  gates = fc(input=[context, word, h_before, delayed, position()], size=28, act=linear)
  h = lstm_step(input=gates, state=c_before)
  c = get_output(input=h, arg_name="state")
  older = fc(input=h_before, size=3)
  return fc(input=h, size=4, act=softmax)
}

given = data(type=integer_value_sequence(4))
words = embedding(input=given, size=6)
forced = recurrent_group(step=step, input=words)
found = beam_search(step=step, share=forced, input=generated_input(embedding=words),
                    bos_id=0, eos_id=1, beam_size=3, max_length=6)
output found
)";

// Scores ids with the recurrent group, which knows nothing of beams.
class Teacher {
 public:
  Teacher(const Bundle& bundle, Tensor source)
      : predictor_(bundle, {.optimize = false}), source_(std::move(source)) {}

  /// The probabilities of the id that follows `ids`.
  std::vector<float> next(Ids ids) const {
    ids.insert(ids.begin(), bos);
    const Tensor rows =
        predictor_.run({{"source", source_}, {"given", Tensor::id_sequences({ids})}},
                       {.outputs = {"forced"}})["forced"];
    return std::ranges::to<std::vector>(rows.values().last(vocabulary));
  }

  std::vector<Hypothesis> extensions(const Hypothesis& before) const {
    const std::vector<float> probabilities = next(before.ids);
    std::vector<Hypothesis> all(vocabulary, before);
    for (std::int32_t id = 0; id < vocabulary; ++id) {
      all[id].ids.push_back(id);
      all[id].score += std::log(probabilities[id]);
    }
    return all;
  }

  float score(const Ids& ids) const {
    Hypothesis so_far;
    for (const std::int32_t id : ids) {
      so_far = extensions(so_far)[id];
    }
    return so_far.score;
  }

  /// The written rule, with no early stop. A width of the whole space makes it brute force.
  std::vector<Hypothesis> search(size_t width, size_t max_length) const {
    std::vector<Hypothesis> live(1);
    std::vector<Hypothesis> finished;
    while (!live.empty()) {
      std::vector<Hypothesis> ranked;
      for (const Hypothesis& hypothesis : std::exchange(live, {})) {
        std::ranges::copy(extensions(hypothesis), std::back_inserter(ranked));
      }
      std::ranges::stable_sort(ranked, std::greater{}, &Hypothesis::score);
      for (size_t rank = 0; rank < ranked.size(); ++rank) {
        const bool ends = ranked[rank].ids.back() == eos || ranked[rank].ids.size() == max_length;
        if (ends ? rank < width : live.size() < width) {
          (ends ? finished : live).push_back(ranked[rank]);
        }
      }
    }
    std::ranges::stable_sort(finished, std::greater{}, &Hypothesis::score);
    finished.resize(std::min(finished.size(), width));
    return finished;
  }

 private:
  Predictor predictor_;
  Tensor source_;
};

void check_equal(const std::vector<Hypothesis>& actual, const std::vector<Hypothesis>& expected) {
  REQUIRE(actual.size() == expected.size());
  for (const auto& [found, wanted] : std::views::zip(actual, expected)) {
    CHECK(found.ids == wanted.ids);
    CHECK(found.score == doctest::Approx(wanted.score).epsilon(1e-4));
  }
}

// Calls `check(hypotheses, teacher)` for each sample of several random decoders.
template <class Check>
void for_each_search(const RunOptions& options, const Check& check) {
  for (std::uint32_t seed = 0; seed < 6; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    const Bundle bundle = random_bundle(decoder, seed, 3);
    const Tensor sources = random_sequences({3, 0, 9, 1}, 5, random);
    const Predictor predictor(bundle,
                              {.threads = 1 + static_cast<int>(seed % 3), .optimize = seed != 0});
    const auto found = predictor.run({{"source", sources}}, options).hypotheses("found");
    for (std::int64_t sample = 0; sample < sources.samples(); ++sample) {
      check(found.at(sample), Teacher(bundle, sample_of(sources, sample)));
    }
  }
}

}  // namespace

TEST_SUITE("beam search") {
  TEST_CASE("a score is the teacher-forced score of its ids, with three memories in the step") {
    for_each_search({}, [](const std::vector<Hypothesis>& found, const Teacher& teacher) {
      REQUIRE(found.size() == 3);
      for (const Hypothesis& hypothesis : found) {
        CHECK(hypothesis.score == doctest::Approx(teacher.score(hypothesis.ids)).epsilon(1e-4));
      }
    });
  }

  TEST_CASE("a beam as wide as the search space equals brute force") {
    for_each_search({.beam_size = 64, .max_length = 3},
                    [](const auto& found, const Teacher& teacher) {
                      CHECK(found.size() == 1 + 3 + (9 * 4));
                      check_equal(found, teacher.search(64, 3));
                    });
  }

  TEST_CASE("a narrow beam follows the written rule, and stopping early changes nothing") {
    for (const std::int64_t width : {2, 3, 5}) {
      for_each_search({.beam_size = width}, [&](const auto& found, const Teacher& teacher) {
        check_equal(found, teacher.search(width, 6));
      });
    }
  }

  TEST_CASE("fewer results are the best of the full list") {
    for_each_search({.beam_size = 4, .results = 1}, [](const auto& found, const Teacher& teacher) {
      check_equal(found, {teacher.search(4, 6).front()});
    });
  }

  TEST_CASE("beam 1 is greedy, and has a score") {
    for_each_search({.beam_size = 1}, [](const auto& found, const Teacher& teacher) {
      Hypothesis greedy;
      while (greedy.ids.empty() || (greedy.ids.back() != eos && greedy.ids.size() < 6)) {
        greedy = std::ranges::max(teacher.extensions(greedy), {}, &Hypothesis::score);
      }
      CHECK(greedy.score < 0);
      check_equal(found, {greedy});
    });
  }

  TEST_CASE("a sample alone equals the same sample beside a far longer one, or among many") {
    std::mt19937 random(1);
    const Predictor predictor(random_bundle(decoder, 1, 3));
    for (const std::vector<int>& lengths : {std::vector{2, 500}, std::vector(150, 4)}) {
      const Tensor sources = random_sequences(lengths, 5, random);
      const auto together = predictor.run({{"source", sources}}).hypotheses("found");
      for (std::int64_t sample = 0; sample < sources.samples(); ++sample) {
        check_equal(
            together.at(sample),
            predictor.run({{"source", sample_of(sources, sample)}}).hypotheses("found").front());
      }
    }
  }

  TEST_CASE("settings that make no sense are an error, and the next call works") {
    std::mt19937 random(1);
    const Predictor predictor(random_bundle(decoder));
    const Inputs inputs{{"source", random_sequences({2}, 5, random)}};
    CHECK_THROWS_WITH_AS(predictor.run(inputs, {.beam_size = 0}),
                         doctest::Contains("beam_size must be at least 1"), Error);
    CHECK_THROWS_WITH_AS(predictor.run(inputs, {.beam_size = 1 << 20, .max_length = 1 << 20}),
                         doctest::Contains("limit"), Error);
    CHECK(predictor.run(inputs).hypotheses("found").front().size() == 3);
  }

  TEST_CASE("a step that gives NaN is an error, and not an empty result") {
    const Tensor source = Tensor::sequences({std::vector<float>(5, NAN)}, 5);
    CHECK_THROWS_WITH_AS(Predictor(random_bundle(decoder)).run({{"source", source}}),
                         doctest::Contains("not a number"), Error);
  }

  TEST_CASE(
      "a step that gives more than 1 is an error, since a later result could then be better") {
    const Predictor predictor(random_bundle(R"(
x = data(type=dense_vector(3))
def step(word) {
  return x * 1
}
found = beam_search(step=step, input=generated_input(size=3, embedding_name="e", embedding_size=2),
                    bos_id=0, eos_id=1, beam_size=2, max_length=4)
output found
)"));
    CHECK_THROWS_WITH_AS(predictor.run({{"x", std::vector{0.1F, 3.0F, 2.0F}}}),
                         doctest::Contains("above 1"), Error);
  }

  TEST_CASE("the g2p example gives the beams of its PyTorch twin on 1,000 held-out words") {
    const std::filesystem::path example = source_folder() / "examples/g2p";
    const Predictor predictor(
        compile(load_network(example / "g2p.net"), {.weights = {example / "weights.safetensors"}}));
    std::vector<std::string> words;
    std::vector<std::vector<Hypothesis>> expected;
    std::ifstream recorded(source_folder() / "tests/data/g2p/beams.jsonl");
    for (std::string line; std::getline(recorded, line);) {
      const auto record = nlohmann::json::parse(line);
      words.push_back(record["word"]);
      expected.emplace_back();
      for (const auto& beam : record["beams"]) {
        expected.back().push_back({.ids = beam["ids"], .score = beam["score"], .text = ""});
      }
    }
    REQUIRE(words.size() == 1000);
    const auto found = predictor.run_text(words).hypotheses("pronunciation");
    for (size_t word = 0; word < words.size(); ++word) {
      CAPTURE(words[word]);
      check_equal(found[word], expected[word]);
    }
  }
}

}  // namespace netc::test
