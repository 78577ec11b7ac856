// Paddle's parameter files.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "compiler/paddle/parameters.h"
#include "netc/tensor.h"

namespace netc::paddle {

/// A tensor for each recipe, from a v2 tar or a v1 folder. Other parameters there are left alone:
/// a model for inference is often a part of the one that was trained.
std::map<std::string, Tensor> read_checkpoint(const std::filesystem::path& path,
                                              const Recipes& recipes);

}  // namespace netc::paddle
