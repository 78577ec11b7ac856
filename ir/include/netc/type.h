#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace netc {

/// A sparse element is a whole sparse row: some columns below the type's `range`, with their
/// values.
enum class Element : std::uint8_t { f32, i32, sparse_binary, sparse_float };

constexpr bool is_sparse(Element element) {
  return element == Element::sparse_binary || element == Element::sparse_float;
}

/// What one row of a value stands for. Inside a step, levels are relative to that step.
enum class Level : std::uint8_t {
  shared,    ///< No rows: one value for the whole batch, such as a weight.
  sample,    ///< One row per sample.
  sequence,  ///< A sequence of rows per sample.
  nested,    ///< A sequence of sequences of rows per sample.
};

using Shape = std::vector<std::int64_t>;

/// The most elements in one row, or in one weight.
inline constexpr std::int64_t max_elements = (std::int64_t{1} << 31) - 1;

/// The product of the extents. Throws if one is negative, or the product exceeds `max_elements`.
std::int64_t element_count(const Shape& shape);

/// The type of a value. The number of rows is not part of it: that is known only at run time.
struct Type {
  Element element = Element::f32;
  Shape shape{};  ///< Of one row. Images are [channels, height, width]; an id has no axes.
  Level level = Level::sample;
  std::int64_t range = 0;  ///< Ids and sparse columns lie in [0, range). 0 for row indices.
  /// The rows, or the sequences, belong to the batch as a whole, and do not follow its samples.
  bool per_batch = false;

  /// The number of elements in a row.
  std::int64_t size() const { return element_count(shape); }
  /// The number of offset arrays: 1 for a sequence, 2 for a nested one.
  int depth() const { return level == Level::shared ? 0 : static_cast<int>(level) - 1; }

  bool operator==(const Type&) const = default;
};

/// "[3, 224, 224]"
std::string to_string(const Shape& shape);
std::string to_string(Level level);
/// "float[200]", "sequence<id[30]>", "sparse_float[9]", "shared<float[4, 3]>" or "batch<float[8]>"
std::string to_string(const Type& type);

}  // namespace netc
