// Files of named tensors.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>

#include "netc/tensor.h"

namespace netc {

using NamedTensors = std::map<std::string, Tensor, std::less<>>;

/// Reads a .npz file, or else safetensors. Every kind of float becomes f32, and integers become
/// ids.
NamedTensors load_tensors(const std::filesystem::path& file);

/// Writes a .npz file, or else safetensors, whole or not at all. Offsets are not written.
void save_tensors(const NamedTensors& tensors, const std::filesystem::path& file);

}  // namespace netc
