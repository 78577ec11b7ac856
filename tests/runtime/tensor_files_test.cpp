#include <random>
#include <sstream>

#include "runtime/formats/numpy.h"
#include "runtime/formats/scalars.h"
#include "tests/runtime/support.h"

namespace netc::testing {
namespace {

const Floats recorded{1.5, -2, 0.25, 0, 96, -0.0078125};

std::string safetensors(const std::string& header, size_t data_bytes) {
  return runtime::to_little_endian(header.size(), 8) + header + std::string(data_bytes, '\0');
}

TEST_SUITE("tensor files") {
  TEST_CASE("every float type that PyTorch saves becomes f32") {
    const NamedTensors tensors = load_tensors(source_path("tests/data/formats/torch.safetensors"));
    for (const char* name : {"f16", "bf16", "f32", "f64"}) {
      CHECK(tensors.at(name).shape() == Shape{2, 3});
      CHECK(floats_of(tensors.at(name)) == recorded);
    }
    CHECK(ids_of(tensors.at("count")) == Ids{7});
  }

  TEST_CASE("NumPy's archives are read: compressed, in Fortran order, and with any name") {
    const NamedTensors arrays = load_tensors(source_path("tests/data/formats/numpy.npz"));
    CHECK(floats_of(arrays.at("f16")) == recorded);
    CHECK(floats_of(arrays.at("f64")) == recorded);
    CHECK(ids_of(arrays.at("größe")) == Ids{255, 0, 7});
    CHECK(arrays.at("count").shape().empty());
    CHECK(arrays.at("fortran").shape() == Shape{2, 3, 4});
    for (int index = 0; index < 24; ++index) {
      CHECK(arrays.at("fortran").ids()[index] == index);
    }
  }

  TEST_CASE("a .npy file has the bytes that NumPy writes") {
    std::ostringstream out;
    runtime::write_npy(Tensor(recorded, {2, 3}), out);
    CHECK(out.str() == contents_of(source_path("tests/data/formats/f32.npy")));
  }

  TEST_CASE("tensors come back as they were saved") {
    const Scratch scratch;
    const NamedTensors saved{{"a \"quoted\" größe", Tensor(recorded, {3, 1, 2})},
                             {"empty", Tensor(Floats{}, {0, 4})},
                             {"ids", Tensor(Ids{3, -1}, {2})}};
    for (const char* name : {"t.safetensors", "t.npz", "T.NPZ"}) {
      save_tensors(saved, scratch / name);
      const NamedTensors loaded = load_tensors(scratch / name);
      REQUIRE(loaded.size() == saved.size());
      for (const auto& [key, tensor] : saved) {
        CHECK(loaded.at(key).shape() == tensor.shape());
        CHECK(loaded.at(key).element() == tensor.element());
        CHECK(runtime::bytes_of(loaded.at(key)) == runtime::bytes_of(tensor));
      }
    }
  }

  TEST_CASE("a safetensors header must keep the format's rules") {
    const auto entry = [](const std::string& name, const std::string& offsets) {
      return '"' + name + R"(":{"dtype":"F32","shape":[2],"data_offsets":[)" + offsets + "]}";
    };
    const std::vector<std::pair<std::string, const char*>> cases{
        {"", "too short"},
        {"some text that is no tensor", "length of a header"},
        {safetensors("[]", 0), "not a JSON object"},
        {safetensors('{' + entry("a", "0,8") + '}', 4), "was it cut short?"},
        {safetensors('{' + entry("a", "0,8") + '}', 12), "take 8 bytes, but it holds 12"},
        {safetensors('{' + entry("a", "0,4") + '}', 4), "F32 of shape [2] takes 8 bytes"},
        {safetensors('{' + entry("a", "-8,0") + '}', 8), "none negative"},
        {safetensors('{' + entry("a", "4,12") + '}', 12), "starts at byte 4"},
        {safetensors('{' + entry("a", "0,8") + ',' + entry("b", "4,12") + '}', 12), "at byte 4"},
        {safetensors('{' + entry("a", "0,8") + ',' + entry("a", "8,16") + '}', 16), "'a' twice"},
        {safetensors(R"({"a":{"dtype":"F33"}})", 0), "'F33' is unknown"},
        {safetensors(R"({"__metadata__":{"step":1}})", 0), "'step' in its __metadata__"},
        {safetensors(
             R"({"a":{"dtype":"F32","shape":[4294967296,4294967296],"data_offsets":[0,0]}})", 0),
         "more than the limit"}};
    const Scratch scratch;
    for (const auto& [bytes, message] : cases) {
      const fs::path file = scratch.write("w.safetensors", bytes);
      CHECK_HAS(error_of([&] { load_tensors(file); }), message);
    }
  }

  TEST_CASE("a file that is cut short is an error, and a damaged one is never worse than that") {
    const Scratch scratch;
    std::mt19937 random(7);  // NOLINT(bugprone-random-generator-seed)
    for (const std::string name : {"torch.safetensors", "numpy.npz", "f32.npy"}) {
      const std::string whole = contents_of(source_path("tests/data/formats/" + name));
      const auto read = [&](const std::string& bytes) {
        const fs::path file = scratch.write(name, bytes);
        name.ends_with(".npy") ? void(runtime::read_npy(file)) : void(load_tensors(file));
      };
      for (int round = 0; round < 40; ++round) {
        CHECK_THROWS_AS(read(whole.substr(0, random() % whole.size())), Error);
        std::string damaged = whole;
        damaged[random() % whole.size()] = static_cast<char>(random());
        CHECK_NOTHROW(error_of([&] { read(damaged); }));
      }
    }
  }
}

}  // namespace
}  // namespace netc::testing
