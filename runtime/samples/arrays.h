// Samples and results as arrays: .npy, .npz and safetensors.
#pragma once

#include <array>
#include <memory>
#include <string_view>
#include <vector>

#include "netc/samples.h"
#include "runtime/formats/files.h"

namespace netc::runtime {

/// Beside the packed rows `x`, the arrays of their offsets, the outer level first.
inline constexpr std::array<std::string_view, 2> offsets_suffixes{".offsets", ".inner_offsets"};

bool holds_arrays(const fs::path& file);

std::unique_ptr<SampleReader> read_arrays(const fs::path& file, const std::vector<Port>& ports);
std::unique_ptr<ResultWriter> write_arrays(const fs::path& file, std::vector<Port> ports);

}  // namespace netc::runtime
