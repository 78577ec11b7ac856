#pragma once

#include <filesystem>
#include <string>

#include "compiler/paddle/paddle_config.pb.h"

namespace netc::paddle {

std::string read_file(const std::filesystem::path& file);

/// From a ModelConfig or a TrainerConfig, as text or binary. Unknown fields are skipped.
ModelConfig read_config(const std::filesystem::path& file);

}  // namespace netc::paddle
