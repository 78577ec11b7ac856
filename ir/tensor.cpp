#include "netc/tensor.h"

#include <algorithm>
#include <iterator>
#include <ranges>
#include <utility>

#include "ir/messages.h"

namespace netc {
namespace {

// A batch may hold more elements in all than one row may.
std::int64_t total_count(const Shape& shape) {
  if (shape.empty()) {
    return 1;
  }
  return element_count({shape.front()}) * element_count(Shape(shape.begin() + 1, shape.end()));
}

template <class T>
std::shared_ptr<const void> keep(std::vector<T> elements, const Shape& shape) {
  if (std::ssize(elements) != total_count(shape)) {
    ir::fail("a tensor of shape {} needs {} elements, but got {}", to_string(shape),
             total_count(shape), elements.size());
  }
  const auto owner = std::make_shared<std::vector<T>>(std::move(elements));
  return {owner, owner->data()};
}

void check_offsets(const std::vector<Offsets>& levels, std::int64_t rows) {
  if (levels.size() > 2) {
    ir::fail("sequences nest two levels deep at most, but a tensor has {}", levels.size());
  }
  std::int64_t items = rows;
  for (const Offsets& level : levels | std::views::reverse) {
    if (level.empty() || level.front() != 0 || level.back() != items ||
        !std::ranges::is_sorted(level)) {
      ir::fail("a tensor's offsets must rise from 0 to {}", items);
    }
    items = std::ssize(level) - 1;
  }
}

void check_sparse(const SparseRows& rows) {
  check_offsets({rows.starts}, std::ssize(rows.columns));
  if (!rows.values.empty() && rows.values.size() != rows.columns.size()) {
    ir::fail("sparse rows have {} columns, but {} values", rows.columns.size(), rows.values.size());
  }
}

std::string_view contents(Element element) {
  if (is_sparse(element)) {
    return "sparse rows";
  }
  return element == Element::f32 ? "floats" : "ids";
}

void check_contents(Element held, Element wanted) {
  if (contents(held) != contents(wanted)) {
    ir::fail("this tensor holds {}, not {}", contents(held), contents(wanted));
  }
}

template <class T>
Tensor pack(const std::vector<std::vector<T>>& sequences, Shape shape) {
  const std::int64_t width = element_count(shape);
  std::vector<T> elements;
  Offsets offsets{0};
  for (const std::vector<T>& sequence : sequences) {
    if (width == 0 || std::ssize(sequence) % width != 0) {
      ir::fail("sequence {} has {} values, which is no whole number of rows of {}",
               offsets.size() - 1, sequence.size(), width);
    }
    elements.insert(elements.end(), sequence.begin(), sequence.end());
    offsets.push_back(static_cast<std::int32_t>(std::ssize(elements) / width));
  }
  shape.insert(shape.begin(), offsets.back());
  return {std::move(elements), std::move(shape), {std::move(offsets)}};
}

}  // namespace

Tensor::Tensor(Element element, std::shared_ptr<const void> data, Shape shape,
               std::vector<Offsets> offsets)
    : element_(element),
      data_(std::move(data)),
      shape_(std::move(shape)),
      size_(total_count(shape_)),
      offsets_(std::move(offsets)) {
  check_offsets(offsets_, rows());
}

Tensor::Tensor(std::vector<float> values, Shape shape, std::vector<Offsets> offsets) {
  auto data = keep(std::move(values), shape);
  *this = Tensor(Element::f32, std::move(data), std::move(shape), std::move(offsets));
}

Tensor::Tensor(std::vector<std::int32_t> ids, Shape shape, std::vector<Offsets> offsets) {
  auto data = keep(std::move(ids), shape);
  *this = Tensor(Element::i32, std::move(data), std::move(shape), std::move(offsets));
}

Tensor::Tensor(SparseRows rows, std::vector<Offsets> offsets) {
  check_sparse(rows);
  const Element element = rows.values.empty() ? Element::sparse_binary : Element::sparse_float;
  Shape shape{std::ssize(rows.starts) - 1};
  *this = Tensor(element, std::make_shared<SparseRows>(std::move(rows)), std::move(shape),
                 std::move(offsets));
}

Tensor::Tensor(std::vector<float> values) : shape_{1, std::ssize(values)}, size_(shape_.back()) {
  data_ = keep(std::move(values), shape_);
}

Tensor Tensor::id_sequences(const std::vector<std::vector<std::int32_t>>& sequences) {
  return pack(sequences, {});
}

Tensor Tensor::sequences(const std::vector<std::vector<float>>& sequences, std::int64_t width) {
  return pack(sequences, {width});
}

std::int64_t Tensor::samples() const {
  return offsets_.empty() ? rows() : std::ssize(offsets_.front()) - 1;
}

std::span<const float> Tensor::values() const {
  check_contents(element_, Element::f32);
  return {static_cast<const float*>(data()), static_cast<size_t>(size_)};
}

std::span<const std::int32_t> Tensor::ids() const {
  check_contents(element_, Element::i32);
  return {static_cast<const std::int32_t*>(data()), static_cast<size_t>(size_)};
}

const SparseRows& Tensor::sparse_rows() const {
  check_contents(element_, Element::sparse_float);
  return *static_cast<const SparseRows*>(data());
}

Tensor Tensor::reshaped(Shape shape) const {
  if (total_count(shape) != size_) {
    ir::fail("a tensor of shape {} cannot take the shape {}", to_string(shape_), to_string(shape));
  }
  return {element_, data_, std::move(shape), offsets_};
}

}  // namespace netc
