#include "backends/cpu/buffer.h"

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <utility>

#include "ir/messages.h"

namespace netc::backends::cpu {

void Buffer::grow(std::int64_t count) {
  constexpr size_t cache_line = 64;
  // Doubling keeps a loop whose values keep growing from allocating at every step.
  const std::int64_t capacity = std::max(count, std::min<std::int64_t>(2 * capacity_, 1 << 20));
  const size_t bytes = static_cast<size_t>(capacity) * sizeof(float);
  size_t space = bytes + cache_line;
  *this = {};
  allocation_.reset(std::malloc(space), std::free);
  if (!allocation_) {
    ir::fail("out of memory: a value needs {} bytes; try a smaller batch", bytes);
  }
  data_ = allocation_.get();
  std::align(cache_line, bytes, data_, space);
  capacity_ = capacity;
}

std::shared_ptr<const void> Buffer::release() {
  Buffer old = std::exchange(*this, {});
  return {std::move(old.allocation_), old.data_};
}

}  // namespace netc::backends::cpu
