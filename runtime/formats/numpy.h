// NumPy's formats: .npy holds one array, and .npz is a zip archive of them.
#pragma once

#include <functional>
#include <ostream>
#include <string>
#include <string_view>

#include "netc/tensor_files.h"
#include "runtime/formats/files.h"

namespace netc::runtime {

Tensor read_npy(const fs::path& file);
void write_npy(const Tensor& tensor, std::ostream& out);

/// Is asked about each array's name. An array that is not wanted may hold anything.
using NameFilter = std::function<bool(const std::string& name)>;

NamedTensors read_npz(const fs::path& file, const NameFilter& wanted);
void write_npz(const NamedTensors& tensors, std::ostream& out);

}  // namespace netc::runtime
