#pragma once

#include "compiler/paddle/translation.h"

namespace netc::paddle {

/// A 2-D convolution, as a layer, a projection or an operator has it.
class Convolution {
 public:
  Convolution(const ConvConfig& config, std::int64_t filters, bool transposed);

  Shape input_extents() const;
  Shape output_extents(const Shape& input) const;
  Layout filter() const;
  /// Adds the options that describe it.
  Expression described(Expression value) const;

 private:
  struct Axis {
    std::int64_t filter;
    std::int64_t stride;
    std::int64_t padding;
    std::int64_t dilation;
  };

  std::int64_t output_extent(const Axis& axis, std::int64_t input) const;

  const ConvConfig* config_;
  std::int64_t filters_;
  bool transposed_;
  Axis x_;
  Axis y_;
};

}  // namespace netc::paddle
