#include "netc/type.h"

#include <array>
#include <utility>

#include "ir/messages.h"

namespace netc {

std::int64_t element_count(const Shape& shape) {
  std::int64_t count = 1;
  for (const std::int64_t extent : shape) {
    if (extent < 0) {
      ir::fail("the shape {} has a negative extent", to_string(shape));
    }
    if (__builtin_mul_overflow(count, extent, &count) || count > max_elements) {
      ir::fail("the shape {} has more than the limit of {} elements", to_string(shape),
               max_elements);
    }
  }
  return count;
}

std::string to_string(const Shape& shape) {
  return ir::format("[{}]", ir::join(shape));
}

std::string to_string(Level level) {
  static constexpr std::array names{"shared", "sample", "sequence", "nested"};
  return names.at(std::to_underlying(level));
}

std::string to_string(const Type& type) {
  std::string row = type.shape.empty() ? "float" : "float" + to_string(type.shape);
  if (type.element == Element::i32) {
    row = type.range == 0 ? "index" : ir::format("id[{}]", type.range);
  } else if (is_sparse(type.element)) {
    const bool binary = type.element == Element::sparse_binary;
    row = ir::format("sparse_{}[{}]", binary ? "binary" : "float", type.range);
  }
  if (type.level != Level::sample) {
    row = ir::format("{}<{}>", to_string(type.level), row);
  }
  return type.per_batch ? ir::format("batch<{}>", row) : row;
}

}  // namespace netc
