// A group of row-wise ops as a list of whole-row vector operations. Calling each through a pointer
// costs a few cycles, which a row's arithmetic hides, so the CPU needs no code generator.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "backends/cpu/simd/row_functions.h"
#include "ir/plan.h"

namespace netc::backends::cpu {

/// Where an operand lies while a tile of rows is being computed.
struct Place {
  /// 0 is the registers; then come the task's inputs, and then its outputs.
  size_t area = 0;
  std::int64_t offset = 0;
  std::int64_t stride = 0;  ///< 0 for a shared value, and for a table.
  std::int64_t part_stride = 0;
};

struct Instruction {
  RowFunction function = nullptr;
  Place out{};
  std::array<Place, 3> in{};
  std::int64_t width = 0;
  /// An op along a row's last axes treats each of so many parts of the row as a row of its own.
  std::int64_t parts = 1;
  std::int64_t count = 1;
  float scalar = 0;
  std::int64_t limit = 0;
  bool limited_by_table = false;  ///< The limit is the number of rows of the first operand.
  bool flat = false;              ///< The tile's rows lie end to end, and are done as one.
};

struct RowCode {
  std::vector<Instruction> instructions;
  /// Purely element-wise code treats each element as a row, so that images split like batches.
  std::int64_t rows_per_row = 1;
  std::int64_t tile_rows = 1;
  std::int64_t register_floats = 0;
  std::int64_t cycles_per_row = 0;
};

RowCode compile_rows(const ir::Task& task);

}  // namespace netc::backends::cpu
