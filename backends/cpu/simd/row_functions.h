// Vector code for one row-wise op on a few rows, for the best instruction set of this CPU.
#pragma once

#include <array>
#include <cstdint>

#include "ir/ops/rows.h"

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
  std::int64_t count = 1;  ///< How many runs of `width` a reduction folds, or numbers a row lists.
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
  const std::int32_t* index;  ///< Null means 0, 1, 2 and so on.
  const float* weights;       ///< Null means ones.
  std::int64_t count;
  std::int64_t width;
};

/// to[column * to_stride + row] = from[row * from_stride + column]. A stride may be negative.
struct Transposition {
  const float* from;
  std::int64_t from_stride;
  float* to;
  std::int64_t to_stride;
  std::int64_t rows;
  std::int64_t columns;
};

struct RowFunctions {
  RowFunction (*unary)(ir::UnaryKind);
  RowFunction (*binary)(ir::BinaryKind, Scalar);
  RowFunction (*reduce)(ir::BinaryKind);  ///< add, min or max.
  /// a * b + c, where b, c or both may be a single element for the whole row.
  RowFunction (*multiply_add)(bool single_b, bool single_c);
  RowFunction id_to_float;
  RowFunction float_to_id;
  RowFunction copy;
  RowFunction fill;  ///< With the one element of the operand.
  RowFunction argmax;
  RowFunction log_sum_exp;  ///< Of three operands, element by element.
  RowFunction dot;
  RowFunction softmax;
  RowFunction log_softmax;
  RowFunction layer_norm;
  void (*transpose)(const Transposition&);
  void (*weighted_sum)(const WeightedRows&);
  /// The same with a maximum for the sum, and a sum for each product.
  void (*max_plus)(const WeightedRows&);
  /// The first i from `begin` on where `base + values[i]` is above `threshold` or NaN, else `end`.
  std::int64_t (*find_above)(const float* values, std::int64_t begin, std::int64_t end, float base,
                             float threshold);
};

const RowFunctions& row_functions();

}  // namespace netc::backends::cpu
