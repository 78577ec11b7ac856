#pragma once

#include <map>
#include <memory>
#include <string>

namespace netc {

namespace proto {
class ModelConfig;
}

/// A finished network without its weights.
struct Model {
  std::shared_ptr<const proto::ModelConfig> config;
  /// The contents of the files that the network declares, under their names in `config`.
  std::map<std::string, std::string> assets;
};

}  // namespace netc
