// Runs `netc import` as a user does.
#pragma once

#include <string>
#include <string_view>

#include "tests/runtime/support.h"

namespace netc::testing {

fs::path recorded(const std::string& name);

/// A folder with a copy of a case's files, to change and to import.
class Case : public Scratch {
 public:
  Case() = default;
  explicit Case(const fs::path& folder);

  /// Replaces each occurrence, of which there must be one.
  void edit(std::string_view from, std::string_view to,
            const std::string& file = "model.protostr") const;

  /// A file in the folder `params`, as Paddle v1 wrote it.
  void write_parameter(const std::string& name, const Floats& values, int format = 0) const;

  /// `--params` and `--types` for the files that are there.
  std::string files() const;
  Outcome import(const std::string& arguments) const;
  /// The message of an import that must fail, and write nothing.
  std::string refusal(const std::string& arguments) const;
  std::string refusal() const { return refusal("model.protostr" + files()); }

  /// Imports and runs the model. Returns how its results differ from the expected ones, if they do.
  std::string difference(const std::string& arguments) const;
  std::string difference() const { return difference("model.protostr" + files()); }
};

}  // namespace netc::testing
