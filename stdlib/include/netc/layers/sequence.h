// Layers that change a value's sequence level. An empty sequence gives zeros.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "netc/layers/activations.h"

namespace netc {

enum class PoolingType : std::uint8_t {
  max,
  avg,
  sum,
  square_root_n,
  max_with_mask,
  cudnn_max,
  cudnn_avg,
  cudnn_avg_incl_pad
};
constexpr std::array<std::string_view, 8> words_of(PoolingType /*tag*/) {
  return {"max",           "avg",       "sum",       "square_root_n",
          "max_with_mask", "cudnn_max", "cudnn_avg", "cudnn_avg_incl_pad"};
}

/// Whether a nested sequence becomes one row, or a sequence with a row for each sub-sequence.
enum class AggregateLevel : std::uint8_t { to_no_sequence, to_sequence };
constexpr std::array<std::string_view, 2> words_of(AggregateLevel /*tag*/) {
  return {"to_no_sequence", "to_sequence"};
}

enum class ExpandLevel : std::uint8_t { from_no_sequence, from_sequence };
constexpr std::array<std::string_view, 2> words_of(ExpandLevel /*tag*/) {
  return {"from_no_sequence", "from_sequence"};
}

struct Pooling {
  Layer input{};
  PoolingType pooling_type = PoolingType::max;
  AggregateLevel agg_level = AggregateLevel::to_no_sequence;
  std::int64_t stride = -1;       ///< If positive, the result has a row for each window of so many.
  bool output_max_index = false;  ///< Where in its sequence each maximum is, as a float.
  BiasAttr bias_attr = false;
  std::optional<Layer> share{};
  std::optional<std::string> name{};
};
Layer pooling(const Pooling& options, Caller where = Caller::current());

struct SequenceEnd {
  Layer input{};
  AggregateLevel agg_level = AggregateLevel::to_no_sequence;
  std::int64_t stride = -1;
  std::optional<std::string> name{};
};
/// With a stride, first_seq aligns its windows with the end, and last_seq with the start.
Layer first_seq(const SequenceEnd& options, Caller where = Caller::current());
Layer last_seq(const SequenceEnd& options, Caller where = Caller::current());

struct Expand {
  Layer input{};
  Layer expand_as{};
  std::optional<ExpandLevel> expand_level{};  ///< By default, the level of `input`.
  BiasAttr bias_attr = false;
  std::optional<Layer> share{};
  std::optional<std::string> name{};
};
Layer expand(const Expand& options, Caller where = Caller::current());

struct KmaxSeqScore {
  Layer input{};
  std::int64_t beam_size = 1;
  std::optional<std::string> name{};
};
Layer kmax_seq_score(const KmaxSeqScore& options, Caller where = Caller::current());

}  // namespace netc
