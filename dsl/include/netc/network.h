// Builds a network in C++.
#pragma once

#include "netc/model.h"

namespace netc {

class Network {
 public:
  /// The network as it stands.
  operator Model() const;  // NOLINT(*-explicit-constructor)
};

}  // namespace netc
