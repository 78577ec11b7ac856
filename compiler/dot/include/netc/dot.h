// Pictures of networks, through Graphviz.
#pragma once

#include <string>

#include "netc/model.h"

namespace netc {

struct DotOptions {
  /// Draws the helper layers of a statement, or of a call of a library network, as one box.
  bool fold = true;
};

/// The model's layers as DOT text.
std::string to_dot(const Model& model, const DotOptions& options = {});

/// Lays DOT text out, and returns the bytes of a picture in `format`: "svg" or "png".
std::string render_dot(const std::string& dot, const std::string& format);

}  // namespace netc
