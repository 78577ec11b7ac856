#include "backends/cpu/packed_matrix.h"

#include <algorithm>

namespace netc::backends::cpu {
namespace {

std::int64_t round_up(std::int64_t value, std::int64_t unit) {
  return (value + unit - 1) / unit * unit;
}

// A cycle does 32 multiply-adds, or brings half as many weights from the second-level cache.
std::int64_t cycles(std::int64_t rows, std::int64_t weights) {
  return std::max<std::int64_t>(rows, 2) * weights / 32;
}

}  // namespace

void PackedMatrix::pack(const float* weight, const Shape& shape) {
  outputs_ = shape.at(0);
  inputs_ = shape.at(1);
  float* packed = panels_.reserve(round_up(outputs_, kernel_->lanes) * inputs_);
  for (std::int64_t first = 0; first < outputs_; first += kernel_->columns) {
    const std::int64_t end =
        first + round_up(std::min(kernel_->columns, outputs_ - first), kernel_->lanes);
    for (std::int64_t input = 0; input < inputs_; ++input) {
      for (std::int64_t output = first; output < end; ++output) {
        *packed++ = output < outputs_ ? weight[(output * inputs_) + input] : 0;
      }
    }
  }
}

void PackedMatrix::multiply(const Product& product, Team& team) const {
  const std::int64_t panels = round_up(outputs_, kernel_->columns) / kernel_->columns;
  const Range all_rows{.begin = 0, .end = product.rows};
  const Range all_panels{.begin = 0, .end = panels};
  // Threads share whichever of the two operands is the smaller.
  if (product.rows > outputs_ || panels < team.size()) {
    team.split(product.rows, cycles(2, outputs_ * inputs_) / 2,
               [&](std::int64_t begin, std::int64_t end) {
                 multiply_part(product, {.begin = begin, .end = end}, all_panels);
               });
  } else {
    team.split(panels, cycles(product.rows, kernel_->columns * inputs_),
               [&](std::int64_t begin, std::int64_t end) {
                 multiply_part(product, all_rows, {.begin = begin, .end = end});
               });
  }
}

void PackedMatrix::multiply_part(const Product& product, Range rows, Range panels) const {
  constexpr std::int64_t block_rows = 96;  // These stay in the cache while the panels pass by.
  for (std::int64_t row = rows.begin; row < rows.end; row += block_rows) {
    for (std::int64_t visit = panels.begin; visit < panels.end; ++visit) {
      const std::int64_t panel = product.backwards ? panels.begin + panels.end - 1 - visit : visit;
      const std::int64_t column = panel * kernel_->columns;
      kernel_->multiply({.x = product.x + (row * inputs_),
                         .panel = panels_.data() + (column * inputs_),
                         .bias = product.bias == nullptr ? nullptr : product.bias + column,
                         .out = product.out + (row * outputs_) + column,
                         .rows = std::min(block_rows, rows.end - row),
                         .depth = inputs_,
                         .columns = std::min(kernel_->columns, outputs_ - column),
                         .out_stride = outputs_});
    }
  }
}

}  // namespace netc::backends::cpu
