#pragma once

#include <cstdint>
#include <memory>

namespace netc::backends::cpu {

/// Aligned room for four-byte elements, floats or ids, that only ever grows.
class Buffer {
 public:
  Buffer() = default;
  Buffer(Buffer&&) = default;
  Buffer& operator=(Buffer&&) = default;
  /// Room for `count` elements. Growing does not keep the contents.
  template <class T = float>
  T* reserve(std::int64_t count) {
    static_assert(sizeof(T) == sizeof(float));
    if (count > capacity_) {
      grow(count);
    }
    return static_cast<T*>(data_);
  }

  template <class T = float>
  const T* data() const {
    return static_cast<const T*>(data_);
  }

  /// Gives the memory away, and starts empty again.
  std::shared_ptr<const void> release();

 private:
  void grow(std::int64_t count);

  std::shared_ptr<void> allocation_;
  void* data_ = nullptr;
  std::int64_t capacity_ = -1;
};

}  // namespace netc::backends::cpu
