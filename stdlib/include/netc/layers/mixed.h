// The mixed layer and its projections. A projection without a `size` takes the mixed layer's.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "netc/call.h"
#include "netc/layers/activations.h"

namespace netc {

struct Mixed {
  std::optional<std::int64_t> size{};
  OneOrMore<Projection> input{};
  Activation act = linear;
  BiasAttr bias_attr = false;
  std::optional<Layer> share{};
  std::optional<std::string> name{};
};
Layer mixed(const Mixed& options, Caller where = Caller::current());

struct WeightedProjection {
  Layer input{};
  std::optional<std::int64_t> size{};
  std::optional<ParamAttr> param_attr{};
};
Projection full_matrix_projection(const WeightedProjection& options);
Projection table_projection(const WeightedProjection& options);

struct IdentityProjection {
  Layer input{};
  std::optional<std::int64_t> offset{};
  std::optional<std::int64_t> size{};
};
Projection identity_projection(const IdentityProjection& options);

struct DotmulProjection {
  Layer input{};
  std::optional<ParamAttr> param_attr{};
};
Projection dotmul_projection(const DotmulProjection& options);

struct ContextProjection {
  Layer input{};
  Required<std::int64_t> context_len{};
  std::optional<std::int64_t> context_start{};  ///< By default, -(context_len / 2).
  BiasAttr padding_attr = true;                 ///< Learned rows past the ends, or else zeros.
};
Projection context_projection(const ContextProjection& options);

/// Its weight is [in, size], so that it can share the weight of a projection the other way.
Projection trans_full_matrix_projection(const WeightedProjection& options);
Projection scaling_projection(const DotmulProjection& options);

struct SliceProjection {
  Layer input{};
  OneOrMore<Interval> slices{};  ///< Of an image's channels, or of a flat row.
};
Projection slice_projection(const SliceProjection& options);

struct DotmulOperator {
  Layer a{};
  Layer b{};
  double scale = 1;
};
Projection dotmul_operator(const DotmulOperator& options);

}  // namespace netc
