// Batches of sparse rows.
#pragma once

#include <cstdint>

#include "netc/tensor.h"

namespace netc::runtime {

/// The rows [begin, end).
SparseRows slice_rows(const SparseRows& rows, std::int64_t begin, std::int64_t end);

/// The entries of a batch of floats that are not zero, under the same offsets.
Tensor without_zeros(const Tensor& batch, std::int64_t width);

/// Throws unless the row's columns lie in the type's range, none twice, and its values fit the
/// type.
void check_sparse_row(const SparseRows& rows, std::int64_t row, const Type& type);

}  // namespace netc::runtime
