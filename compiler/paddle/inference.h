// Paddle's config says neither what an input holds nor whether it is a sequence. Its readers do.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "compiler/paddle/graph.h"
#include "netc/paddle.h"

namespace netc::paddle {

struct ValueType {
  int depth = 0;
  // The rest is for data layers.
  std::string name{};    ///< Such as "dense_vector_sequence".
  std::int64_t dim = 0;  ///< The width of a row, or the range of an id.
  bool is_dense = true;
  bool is_assumed = false;  ///< The outputs need it, and other types would fit as well.
};

/// By node. Throws if the layers disagree with each other or with the given types, or if a type
/// stays open and the options do not let it be assumed.
std::vector<ValueType> infer_types(const Graph& graph, const PaddleOptions& options);

}  // namespace netc::paddle
