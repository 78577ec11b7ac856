// The row functions that read or write ids, and gain nothing from vector code.
#pragma once

#include "backends/cpu/simd/row_functions.h"

namespace netc::backends::cpu {

/// With `Fill`, the index -1 gives a row of `scalar`.
template <bool Fill>
void gather_rows(const RowArgs& args);
/// The same, plus the third operand. The index -1 gives that alone.
template <bool Fill>
void gather_and_add(const RowArgs& args);
void pick(const RowArgs& args);
void gather_dot(const RowArgs& args);
template <bool Cumulative>
void draw(const RowArgs& args);
void checked_id(const RowArgs& args);

}  // namespace netc::backends::cpu
