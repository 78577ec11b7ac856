// Vector code for one row-wise op on a few rows, for the best instruction set of this CPU.
#pragma once

#include <array>
#include <cstdint>

#include "ir/ops.h"

namespace netc::backends::cpu {

template <class T>
struct Strided {
  T* data = nullptr;
  std::int64_t stride = 0;  ///< 0 repeats one row.

  T* row(std::int64_t index) const { return data + (index * stride); }
};

/// Ids travel as floats, bit for bit.
struct RowArgs {
  Strided<float> out{};
  std::array<Strided<const float>, 3> in{};
  std::int64_t rows = 1;
  std::int64_t width = 0;  ///< Of the widest operand.
  float scalar = 0;        ///< The op's attribute.
  std::int64_t limit = 0;  ///< What an id must be below.
};

using RowFunction = void (*)(const RowArgs&);

/// Which side of a binary op is a single element for the whole row.
enum class Scalar : std::uint8_t { neither, left, right };

/// out = sum of weights[i] * (row index[i] of table)
struct WeightedRows {
  float* out;
  const float* table;
  const std::int32_t* index;
  const float* weights;
  std::int64_t count;
  std::int64_t width;
};

struct RowFunctions {
  RowFunction (*unary)(ir::UnaryKind);
  RowFunction (*binary)(ir::BinaryKind, Scalar);
  RowFunction copy;
  RowFunction dot;
  RowFunction softmax;
  RowFunction log_softmax;
  RowFunction layer_norm;
  void (*weighted_sum)(const WeightedRows&);
  /// The first i from `begin` on where `base + values[i]` is above `threshold` or NaN, else `end`.
  std::int64_t (*find_above)(const float* values, std::int64_t begin, std::int64_t end, float base,
                             float threshold);
};

const RowFunctions& row_functions();

}  // namespace netc::backends::cpu
