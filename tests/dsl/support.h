// What the tests of the language and the builder have in common.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

#include "netc/model.h"

namespace netc::test {

std::filesystem::path source_dir();

/// The whole configuration as text, without its spans.
std::string dump(const Model& model);
/// The names, in order, with a space between them. A group's layers come before it.
std::string layer_names(const Model& model);
std::string parameter_names(const Model& model);
std::string output_names(const Model& model);
/// The type of the layer of that name, as messages show it.
std::string type_of(const Model& model, std::string_view layer);
/// The names of the parameters that the layer of that name uses.
std::string parameters_of(const Model& model, std::string_view layer);

/// Compiles `statements` after the data layers x (float[4]), s (a sequence of them) and w (a
/// sequence of id[9]). The output is x, and any other that they name.
Model compile(const std::string& statements);
/// The message of the error that `action` throws, without its trail, or "no error".
std::string error_of(const std::function<void()>& action);

/// A fresh folder that is removed with its contents.
class Folder {
 public:
  Folder();
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder();

  std::filesystem::path write(const std::string& name, std::string_view contents) const;

 private:
  std::filesystem::path path_;
};

}  // namespace netc::test
