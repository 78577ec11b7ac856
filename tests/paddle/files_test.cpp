// The forms in which Paddle's files come, and what goes wrong with them.
#include "netc/paddle.h"
#include "tests/paddle/support.h"

namespace netc::testing {
namespace {

constexpr const char* weight = "parameter '___fc_layer_0__.w0' of layer '__fc_layer_0__' (fc)";
constexpr const char* bias = "parameter '___fc_layer_0__.wbias' of layer '__fc_layer_0__' (fc)";

struct Fc : Case {
  Fc() : Case(recorded("fc")) {}

  void unpack() const {
    REQUIRE(shell("mkdir params && tar xf params.tar -C params && rm params.tar params/*.protobuf")
                .status == 0);
  }
};

void convert(const std::filesystem::path& from, const std::filesystem::path& bundle) {
  const auto evaluate = [](const std::string& text) { return netc::parse_network(text); };
  const netc::PaddleModel imported(from / "model.protostr", evaluate,
                                   {.types = {{"x", "dense_vector_sequence"}}});
  const auto weights = imported.read_parameters(from / "params.tar");
  netc::compile(imported.model(), {.tensors = weights}).save(bundle);
}

TEST_CASE_FIXTURE(Scratch, "the C++ of docs/paddle.md runs") {
  const std::string page = contents_of(source_path("docs/paddle.md"));
  const size_t start = page.find("void convert(");
  CHECK(contents_of(source_path("tests/paddle/files_test.cpp"))
            .contains(page.substr(start, page.find("```", start) - start)));
  convert(recorded("group_rnn"), *this / "rnn.netc");
  CHECK(Bundle::load(*this / "rnn.netc").weights().size() == 3);
}

TEST_SUITE("configs as files") {
  TEST_CASE("a config may be binary, alone or in a TrainerConfig") {
    for (const char* name : {"beam_attention", "conv3d_transpose", "detection_output"}) {
      const Case files(recorded(name));
      CHECK_EQ(files.difference("model.bin" + files.files()), "");
      const std::string model = contents_of(files / "model.bin");
      const std::string tag_and_length{'\x0a', static_cast<char>(model.size() % 128 + 128),
                                       static_cast<char>(model.size() / 128)};
      files.write("trainer.bin", tag_and_length + model + "\x12\x05\x0a\x03py2");
      CHECK_EQ(files.difference("trainer.bin" + files.files()), "");
    }
  }

  TEST_CASE_FIXTURE(Fc, "text may be a TrainerConfig, with a BOM, CRLF and unknown fields") {
    write("model.protostr", "\xEF\xBB\xBFmodel_config {\n" + contents_of(*this / "model.protostr") +
                                "}\nopt_config { batch_size: 8 }\n");
    edit("\n", "\r\n");
    write("types.json", "\xEF\xBB\xBF{\"x\": \"dense_array\"}\r\n");
    CHECK_EQ(difference(), "");
  }

  TEST_CASE_FIXTURE(Fc, "a file that is no config is named") {
    CHECK_HAS(refusal("absent"), "cannot read 'absent'");
    CHECK_HAS(refusal("."), "it is a folder");
    CHECK_HAS(refusal("params.tar"), "params.tar: this is not a Paddle ModelConfig");
    fs::rename(*this / "config.txt", *this / "config.py");
    CHECK_HAS(refusal("config.py"), "This is Python");
    write("empty", "");
    CHECK_HAS(refusal("empty"), "it has no layers");
    edit("size: 6", "size: six");
    CHECK_HAS(refusal(), "model.protostr:5:9: ");
  }

  TEST_CASE("a config that is cut short never imports") {
    const Case files(recorded("beam_attention"));
    for (const char* name : {"model.protostr", "model.bin"}) {
      const std::string whole = contents_of(files / name);
      for (size_t size = 1; size < whole.size() - 1; size += whole.size() / 23) {
        files.write("cut", whole.substr(0, size));
        CHECK_HAS(files.refusal("cut" + files.files()), "cut");
      }
    }
  }
}

TEST_SUITE("parameters") {
  TEST_CASE_FIXTURE(Fc, "a tar may be gzipped") {
    REQUIRE(shell("gzip params.tar").status == 0);
    CHECK_EQ(difference("model.protostr --params params.tar.gz" + files()), "");
    REQUIRE(shell("head -c 300 params.tar.gz > cut.gz").status == 0);
    CHECK_HAS(refusal("model.protostr --params cut.gz" + files()), "cut.gz: parameter '___fc");
  }

  TEST_CASE_FIXTURE(Fc, "a v1 folder may hold more than the model needs, and may be archived") {
    unpack();
    write_parameter("another", {1});
    CHECK_EQ(difference(), "");
    REQUIRE(shell("tar cf folder.tar ./params").status == 0);
    CHECK_EQ(difference("model.protostr --params folder.tar --types types.json"), "");
  }

  TEST_CASE_FIXTURE(Fc, "an archive that is cut short names the file and the layer") {
    const std::string whole = contents_of(*this / "params.tar");
    for (const auto& [size, place] : {std::pair{0, weight},
                                      {100, weight},
                                      {512, weight},
                                      {600, weight},
                                      {1024, bias},
                                      {2048, bias},
                                      {2200, bias},
                                      {2570, bias},
                                      {3200, bias},
                                      {3600, bias}}) {
      write("params.tar", whole.substr(0, size));
      const std::string message = refusal();
      CHECK_HAS(message, "params.tar: ");
      CHECK_HAS(message, place);
    }
  }

  TEST_CASE_FIXTURE(Fc, "a parameter that does not fit names the file and the layer") {
    unpack();
    write_parameter("___fc_layer_0__.wbias", Floats(4));
    CHECK_HAS(refusal(), "params/___fc_layer_0__.wbias: ");
    CHECK_HAS(refusal(), bias);
    CHECK_HAS(refusal(), "it has 4 values, but the config says 5");
    write_parameter("___fc_layer_0__.wbias", Floats(5));
    fs::resize_file(*this / "params/___fc_layer_0__.wbias", 30);
    CHECK_HAS(refusal(), "it is cut short");
    fs::resize_file(*this / "params/___fc_layer_0__.wbias", 40);
    CHECK_HAS(refusal(), "it is too long");
    write("params/___fc_layer_0__.wbias", "these are no floats at all");
    CHECK_HAS(refusal(), "does not start as a Paddle parameter does");
    fs::remove(*this / "params/___fc_layer_0__.wbias");
    CHECK_HAS(refusal(), bias);
    CHECK_HAS(refusal(), "is missing");
  }

  TEST_CASE_FIXTURE(Fc, "a matrix of the right size but the wrong shape is noticed") {
    edit("dims: 6\n  dims: 5", "dims: 5\n  dims: 6");
    CHECK_HAS(refusal(), weight);
    CHECK_HAS(refusal(), "it is [6, 5], but the config says [5, 6]");
  }

  TEST_CASE_FIXTURE(Fc, "a name cannot lead out of the folder") {
    unpack();
    edit("___fc_layer_0__.w0", "../types.json");
    CHECK_HAS(refusal(), "leads out of the folder");
  }

  TEST_CASE_FIXTURE(Fc, "without parameters, a bundle needs a seed") {
    CHECK_HAS(refusal("model.protostr --types types.json"), "give --params FILE or DIR, or --seed");
    CHECK(import("model.protostr --seed 3 -o fresh && netc run fresh --input input.jsonl").status ==
          0);
    CHECK(import("model.protostr --seed 3 --params params.tar -o both").status == 2);
    CHECK(import("model.protostr").status == 2);
  }

  TEST_CASE_FIXTURE(Fc, "the text runs with the weights of the bundle") {
    const Outcome outcome =
        import("model.protostr" + files() +
               " -o bundle && netc run bundle --input input.jsonl > a && "
               "netc import model.protostr --emit net > model.net && "
               "netc run model.net --weights bundle --input input.jsonl | cmp a");
    CHECK_MESSAGE(outcome.status == 0, outcome.err);
  }
}

}  // namespace
}  // namespace netc::testing
