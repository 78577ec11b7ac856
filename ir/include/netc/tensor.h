#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "netc/error.h"  // IWYU pragma: export
#include "netc/type.h"

namespace netc {

/// Where each sequence starts, then where the last one ends.
using Offsets = std::vector<std::int32_t>;

/// Rows in compressed form: row i has the entries [starts[i], starts[i + 1]).
struct SparseRows {
  Offsets starts{0};
  std::vector<std::int32_t> columns{};
  std::vector<float> values{};  ///< One for each column, or none if all are 1.
};

/// An array of floats, of ids or of sparse rows. In a batch the first axis counts rows, and
/// sequences are packed rows plus offsets: with one level, the offsets count rows; with two, the
/// first counts the sub-sequences that the second lays out.
///
/// The elements cannot change, so copies share them and are cheap.
class Tensor {
 public:
  Tensor() = default;
  /// Both throw unless the values, the shape and the offsets agree.
  Tensor(std::vector<float> values, Shape shape, std::vector<Offsets> offsets = {});
  Tensor(std::vector<std::int32_t> ids, Shape shape, std::vector<Offsets> offsets = {});
  /// Takes `element_count(shape)` elements that `data` keeps alive, without copying them.
  Tensor(Element element, std::shared_ptr<const void> data, Shape shape,
         std::vector<Offsets> offsets = {});

  /// Of the shape [rows]. The element is `sparse_float` if the rows have values.
  explicit Tensor(SparseRows rows, std::vector<Offsets> offsets = {});

  /// One row. A predictor cuts it into as many rows as its data layer's size allows.
  Tensor(std::vector<float> values);  // NOLINT(*-explicit-constructor)

  /// A batch of id sequences.
  static Tensor id_sequences(const std::vector<std::vector<std::int32_t>>& sequences);
  /// A batch of sequences, each given as its rows of `width` floats, one after another.
  static Tensor sequences(const std::vector<std::vector<float>>& sequences, std::int64_t width);

  Element element() const { return element_; }
  const Shape& shape() const { return shape_; }
  const std::vector<Offsets>& offsets() const { return offsets_; }
  std::int64_t size() const { return size_; }
  std::int64_t rows() const { return shape_.empty() ? 1 : shape_.front(); }
  std::int64_t samples() const;

  const void* data() const { return data_.get(); }
  /// These throw if the tensor holds another kind of element.
  std::span<const float> values() const;
  std::span<const std::int32_t> ids() const;
  const SparseRows& sparse_rows() const;

  /// The same elements and offsets under another shape.
  Tensor reshaped(Shape shape) const;

 private:
  Element element_ = Element::f32;
  std::shared_ptr<const void> data_;
  Shape shape_{0};
  std::int64_t size_ = 0;
  std::vector<Offsets> offsets_;
};

}  // namespace netc
