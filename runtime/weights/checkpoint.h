// Gathers tensors from checkpoints, under the names that a model's rules give them.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/model_config.pb.h"
#include "netc/bundle.h"
#include "runtime/formats/files.h"

namespace netc::runtime {

/// The file of a bundle that holds its weights.
inline constexpr std::string_view weights_file = "weights.safetensors";

/// A tensor of a checkpoint. It is read only once it is known to be needed.
struct StoredTensor {
  std::string name;           ///< After renaming.
  std::string original_name;  ///< In the checkpoint.
  std::string checkpoint;
  Shape shape;
  std::function<Tensor()> read;
};

std::vector<StoredTensor> read_checkpoints(const proto::ModelConfig& config,
                                           const CompileOptions& options);

/// The file that FILE[:FROM[:TO]] reads.
fs::path checkpoint_file(std::string_view source);

/// The tensors of a safetensors file as they are, under no rule.
std::vector<StoredTensor> read_parameters(const fs::path& file);

/// Writes safetensors with a mark that exempts them from a model's rules.
void write_parameters(const NamedTensors& parameters, const fs::path& file);

}  // namespace netc::runtime
