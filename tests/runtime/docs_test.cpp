// Runs the examples of docs/command-line.md and docs/runtime.md.
#include <algorithm>
#include <cmath>
#include <iterator>
#include <sstream>

#include "netc/samples.h"
#include "tests/runtime/support.h"

namespace netc::testing {
namespace {

using Strings = std::vector<std::string>;

Strings blocks_of(const std::string& page, const std::string& language) {
  const std::string text = contents_of(source_path(page));
  const std::string fence = "```" + language + '\n';
  Strings blocks;
  for (size_t start = text.find(fence); start != std::string::npos;
       start = text.find(fence, start)) {
    start += fence.size();
    blocks.push_back(text.substr(start, text.find("```", start) - start));
  }
  REQUIRE_FALSE(blocks.empty());
  return blocks;
}

Strings words_of(const std::string& text) {
  std::istringstream stream(text);
  return {std::istream_iterator<std::string>(stream), {}};
}

// The last digits of a number differ between processors.
bool same_word(const std::string& shown, const std::string& printed) {
  double a = 0;
  double b = 0;
  const bool are_numbers = std::istringstream(shown) >> a && std::istringstream(printed) >> b;
  return are_numbers ? std::abs(a - b) < 2e-4 : shown == printed;
}

// A page may end what it shows with "...".
void check_output(const std::string& shown, const std::string& printed) {
  Strings wanted = words_of(shown);
  Strings found = words_of(printed);
  if (!wanted.empty() && wanted.back() == "...") {
    wanted.pop_back();
    found.resize(wanted.size());
  }
  CHECK_MESSAGE(std::ranges::equal(wanted, found, same_word), printed);
}

class InScratch : public Scratch {
 public:
  InScratch() {
    fs::create_directory_symlink(source_path("examples"), *this / "examples");
    fs::current_path(*this / ".");
  }
  InScratch(const InScratch&) = delete;
  InScratch& operator=(const InScratch&) = delete;
  ~InScratch() { fs::current_path(previous_); }

 private:
  fs::path previous_ = fs::current_path();
};

TEST_SUITE("docs") {
  TEST_CASE_FIXTURE(InScratch, "the commands print what the page shows") {
    for (const std::string& block : blocks_of("docs/command-line.md", "console")) {
      for (size_t start = 0; start < block.size();) {
        const size_t command_end = block.find('\n', start);
        const size_t end = std::min(block.find("\n$ ", command_end), block.size() - 1);
        const std::string command = block.substr(start + 2, command_end - start - 2);
        CAPTURE(command);
        const Outcome outcome = shell(command);
        const std::string shown = block.substr(command_end, end - command_end);
        CHECK(outcome.status == (shown.contains("netc: error:") ? 1 : 0));
        check_output(shown, outcome.out + outcome.err);
        start = end + 1;
      }
    }
  }

  TEST_CASE("the C++ on the page is the C++ of the next test") {
    const Strings tested = words_of(contents_of(source_path("tests/runtime/docs_test.cpp")));
    for (const std::string& block : blocks_of("docs/runtime.md", "cpp")) {
      CHECK_MESSAGE(std::ranges::contains_subrange(tested, words_of(block)), block);
    }
  }

  TEST_CASE_FIXTURE(InScratch, "the C++ on the page runs") {
    const netc::Model model = netc::load_network("examples/g2p/g2p.net");
    netc::compile(model, {.weights = {"examples/g2p/weights.safetensors"}}).save("g2p.netc");

    const auto predictor = netc::Predictor::load("g2p.netc");
    const netc::Results results = predictor.run_text({"mirror", "pub"}, {.beam_size = 3});
    const netc::Hypothesis best = results.hypotheses("pronunciation")[1][0];  // "P AH B"
    CHECK(best.text == "P AH B");

    const netc::Tensor source = netc::Tensor::id_sequences({{5, 3, 22}, {4, 7}});
    const netc::Tensor keys = predictor.run({{"source", source}}, {.outputs = {"keys"}})["keys"];
    // keys.shape() is {5, 128}, and keys.offsets() is {{0, 3, 5}}.
    CHECK(keys.shape() == Shape{5, 128});
    CHECK(keys.offsets() == std::vector<Offsets>{{0, 3, 5}});

    write("words.jsonl", R"({"source": "pub"})");
    const netc::Signature signature = predictor.signature();
    const auto reader = netc::SampleReader::open("words.jsonl", signature.inputs);
    const auto writer = netc::ResultWriter::open("found.jsonl", signature.outputs);
    while (const auto batch = reader->next(64)) {
      writer->write(predictor.run(*batch));
    }
    writer->finish();
    CHECK_HAS(contents_of("found.jsonl"), "P AH B");
  }
}

}  // namespace
}  // namespace netc::testing
