// Which row function computes an op, and how it walks its operands.
#pragma once

#include <cstdint>
#include <optional>

#include "backends/cpu/kernels/row_code.h"

namespace netc::backends::cpu {

/// An instruction without its places, except for the strides between the parts of a row.
struct Selection {
  Instruction instruction;
  ir::Values operands;
  /// Set if the function works element by element. It marks each operand of which it reads only a
  /// single element for the whole row.
  std::optional<std::array<bool, 3>> single{};
  bool reads_table = false;  ///< Its first operand is read by index.
};

/// Chooses for one task. Purely element-wise code may treat each element as a row.
class Selector {
 public:
  explicit Selector(bool elements_are_rows) : elements_are_rows_(elements_are_rows) {}

  std::int64_t width_of(const ir::Value* value) const {
    return elements_are_rows_ ? 1 : value->type.size();
  }

  Selection copy(ir::Value* value) const;
  Selection select(const ir::Node& node) const;
  /// One instruction for the addition `sum` and for what computes its operand `term`, if there is
  /// one.
  std::optional<Selection> select_together(const ir::Node& sum, const ir::Value* term) const;

 private:
  std::optional<Selection> multiply_add(const ir::Value* product, ir::Value* c) const;
  bool is_single(const ir::Value* operand, const ir::Value* result) const;
  Selection element_wise(RowFunction function, const ir::Node& node) const;
  Selection binary(const ir::Binary& op, const ir::Node& node) const;
  Instruction whole_row(const ir::Node& node) const;

  bool elements_are_rows_;
};

}  // namespace netc::backends::cpu
