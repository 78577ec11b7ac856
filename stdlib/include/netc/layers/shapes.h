// Layers that rearrange or reduce. An axis is one of a row, and counts from the end if negative.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "netc/layers/activations.h"

namespace netc {

struct Reshape {
  Layer input{};
  Required<OneOrMore<std::int64_t>> shape{};  ///< One extent may be -1.
  std::optional<std::string> name{};
};
Layer reshape(const Reshape& options, Caller where = Caller::current());

struct Transpose {
  Layer input{};
  OneOrMore<std::int64_t> axes{};  ///< By default, all in reverse.
  std::optional<std::string> name{};
};
Layer transpose(const Transpose& options, Caller where = Caller::current());

struct Reduce {
  Layer input{};
  OneOrMore<std::int64_t> axis{};  ///< By default, all.
  bool keep_dims = false;
  std::optional<std::string> name{};
};
Layer reduce_sum(const Reduce& options, Caller where = Caller::current());
Layer reduce_mean(const Reduce& options, Caller where = Caller::current());
Layer reduce_max(const Reduce& options, Caller where = Caller::current());
Layer reduce_min(const Reduce& options, Caller where = Caller::current());

struct Repeat {
  Layer input{};
  Required<std::int64_t> num_repeats{};
  bool as_row_vector = true;  ///< a b a b, or else a a b b.
  Activation act = linear;
  std::optional<std::string> name{};
};
Layer repeat(const Repeat& options, Caller where = Caller::current());

// These span the batch. A model with one of them takes its input as a single batch.

struct Resize {
  Layer input{};
  Required<std::int64_t> size{};
  std::optional<std::string> name{};
};
Layer resize(const Resize& options, Caller where = Caller::current());

struct Trans {
  Layer input{};
  std::optional<std::int64_t> size{};  ///< The number of rows that every batch has.
  std::optional<std::string> name{};
};
Layer trans(const Trans& options, Caller where = Caller::current());

struct WholeBatch {
  Layer input{};
  bool numbered = false;  ///< Each row starts with the number of its sample.
  std::optional<std::string> name{};
};
Layer whole_batch(const WholeBatch& options, Caller where = Caller::current());

}  // namespace netc
