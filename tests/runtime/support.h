// What the tests of the runtime, the command line and the pictures have in common.
#pragma once

#include <doctest/doctest.h>

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "netc/error.h"
#include "netc/predictor.h"
#include "netc/source.h"

namespace netc::testing {

namespace fs = std::filesystem;

using Floats = std::vector<float>;
using Ids = std::vector<std::int32_t>;

/// A file of the repository.
fs::path source_path(const std::string& relative);

std::string contents_of(const fs::path& file);
Floats floats_of(const Tensor& tensor);
Ids ids_of(const Tensor& tensor);

/// The message of the `Error` that `action` throws, or "no error".
std::string error_of(const std::function<void()>& action);

/// A predictor for .net text, with seeded weights.
Predictor predictor_of(std::string_view text);
/// The g2p example, with its trained weights.
const Bundle& g2p();

struct Outcome {
  int status = 0;
  std::string out;
  std::string err;
};

/// An empty folder that lasts as long as the object.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  fs::path operator/(const std::string& name) const { return folder_ / name; }
  fs::path write(const std::string& name, std::string_view contents) const;
  /// The names in the folder, sorted.
  std::vector<std::string> names() const;

  /// Runs a shell command in the folder, where `netc` is the program that was built.
  Outcome shell(const std::string& command) const;

 private:
  fs::path root_;
  fs::path folder_;
};

}  // namespace netc::testing

// A macro, so that a failure shows the caller's line and both strings.
#define CHECK_HAS(text, part) CHECK(doctest::String((text).c_str()) == doctest::Contains(part))
