#include "backends/cpu/kernels/id_functions.h"

#include <algorithm>
#include <cstring>

#include "ir/messages.h"

namespace netc::backends::cpu {
namespace {

std::int32_t read_id(const float* element) {
  std::int32_t id = 0;
  std::memcpy(&id, element, sizeof(id));
  return id;
}

void write_id(std::int64_t value, float* element) {
  const auto id = static_cast<std::int32_t>(value);
  std::memcpy(element, &id, sizeof(id));
}

std::int64_t checked(std::int64_t id, std::int64_t limit) {
  if (id < 0 || id >= limit) {
    ir::fail("the id {} is out of range: it must be from 0 to {}", id, limit - 1);
  }
  return id;
}

}  // namespace

template <bool Fill>
void gather_rows(const RowArgs& args) {
  for (std::int64_t row = 0; row < args.rows; ++row) {
    const std::int32_t index = read_id(args.in[1].row(row));
    if (Fill && index == -1) {
      std::fill_n(args.out.row(row), args.width, args.scalar);
    } else {
      std::memcpy(args.out.row(row), args.in[0].data + (checked(index, args.limit) * args.width),
                  static_cast<size_t>(args.width) * sizeof(float));
    }
  }
}

template void gather_rows<false>(const RowArgs&);
template void gather_rows<true>(const RowArgs&);

void pick(const RowArgs& args) {
  for (std::int64_t row = 0; row < args.rows; ++row) {
    *args.out.row(row) = args.in[0].row(row)[checked(read_id(args.in[1].row(row)), args.width)];
  }
}

void argmax(const RowArgs& args) {
  for (std::int64_t row = 0; row < args.rows; ++row) {
    const float* x = args.in[0].row(row);
    write_id(std::max_element(x, x + args.width) - x, args.out.row(row));
  }
}

void id_to_float(const RowArgs& args) {
  for (std::int64_t row = 0; row < args.rows; ++row) {
    *args.out.row(row) = static_cast<float>(read_id(args.in[0].row(row)));
  }
}

void checked_id(const RowArgs& args) {
  for (std::int64_t row = 0; row < args.rows; ++row) {
    write_id(checked(read_id(args.in[0].row(row)), args.limit), args.out.row(row));
  }
}

}  // namespace netc::backends::cpu
