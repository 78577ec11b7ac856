#include "runtime/sparse.h"

#include <algorithm>
#include <functional>
#include <ranges>
#include <span>
#include <utility>
#include <vector>

#include "ir/messages.h"

namespace netc::runtime {
namespace {

void check_distinct(std::span<const std::int32_t> columns) {
  if (std::ranges::adjacent_find(columns, std::greater_equal{}) == columns.end()) {
    return;
  }
  std::vector<std::int32_t> sorted(columns.begin(), columns.end());
  std::ranges::sort(sorted);
  if (const auto repeated = std::ranges::adjacent_find(sorted); repeated != sorted.end()) {
    ir::fail("the row has the column {} twice", *repeated);
  }
}

}  // namespace

SparseRows slice_rows(const SparseRows& rows, std::int64_t begin, std::int64_t end) {
  const std::int32_t first = rows.starts[begin];
  const std::int32_t last = rows.starts[end];
  SparseRows part{.starts = {rows.starts.begin() + begin, rows.starts.begin() + end + 1},
                  .columns = {rows.columns.begin() + first, rows.columns.begin() + last}};
  for (std::int32_t& start : part.starts) {
    start -= first;
  }
  if (!rows.values.empty()) {
    part.values.assign(rows.values.begin() + first, rows.values.begin() + last);
  }
  return part;
}

Tensor without_zeros(const Tensor& batch, std::int64_t width) {
  SparseRows rows;
  for (const auto row : batch.values() | std::views::chunk(width)) {
    for (const auto [column, value] : std::views::enumerate(row)) {
      if (value != 0) {
        rows.columns.push_back(static_cast<std::int32_t>(column));
        rows.values.push_back(value);
      }
    }
    rows.starts.push_back(static_cast<std::int32_t>(rows.columns.size()));
  }
  return Tensor(std::move(rows), batch.offsets());
}

void check_sparse_row(const SparseRows& rows, std::int64_t row, const Type& type) {
  const std::int32_t first = rows.starts[row];
  const std::span columns = std::span(rows.columns).subspan(first, rows.starts[row + 1] - first);
  const bool has_stray_values = type.element == Element::sparse_binary && !rows.values.empty();
  for (const auto [index, column] : std::views::enumerate(columns)) {
    if (column < 0 || column >= type.range) {
      ir::fail("the column {} is outside the range 0 to {}", column, type.range - 1);
    }
    if (has_stray_values && rows.values[first + index] != 1) {
      ir::fail("a binary row holds only ones, but its column {} is {}", column,
               rows.values[first + index]);
    }
  }
  check_distinct(columns);
}

}  // namespace netc::runtime
