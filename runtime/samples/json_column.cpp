#include "runtime/samples/json_column.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>

#include "ir/messages.h"
#include "runtime/batches.h"
#include "runtime/inputs.h"
#include "runtime/sparse.h"

namespace netc::runtime {
namespace {

using Json = simdjson::dom::element;

// `path` is left as it is by an error, so that it names the place.
template <class Visit>
void for_each_item(Json list, std::vector<size_t>& path, const Visit& visit) {
  path.push_back(0);
  for (const Json item : simdjson::dom::array(list)) {
    visit(item);
    ++path.back();
  }
  path.pop_back();
}

std::int64_t length_of(Json list) {
  const simdjson::dom::array items = list;
  constexpr size_t saturated = 0xFFFFFF;  // simdjson counts no further.
  return items.size() < saturated ? static_cast<std::int64_t>(items.size())
                                  : std::distance(items.begin(), items.end());
}

// As far as the first item at each depth tells.
Shape shape_of(Json value) {
  Shape shape;
  while (value.is_array() && shape.emplace_back(length_of(value)) > 0) {
    value = *simdjson::dom::array(value).begin();
  }
  return shape;
}

float float_of(Json value) {
  if (!value.is_number()) {
    ir::fail("expected a number, but got {}", kind_of(value));
  }
  const auto number = static_cast<float>(value.get_double().value());
  if (std::isinf(number)) {
    ir::fail("{} is too large for a 32-bit float", value.get_double().value());
  }
  return number;
}

}  // namespace

std::string_view kind_of(Json value) {
  using enum simdjson::dom::element_type;
  switch (value.type()) {
    case ARRAY:
      return "a list";
    case OBJECT:
      return "an object";
    case STRING:
      return "a string";
    case BOOL:
      return value.get_bool().value() ? "true" : "false";
    case NULL_VALUE:
      return "null";
    default:
      return "a number";
  }
}

JsonColumn::JsonColumn(const Port& port)
    : port_(&port), levels_(static_cast<size_t>(port.type.depth()), Offsets{0}) {}

void JsonColumn::add_sample(Json value) {
  try {
    add_item(value, 0);
  } catch (const Error& error) {
    ir::fail("field '{}'{}: {}", name(),
             path_.empty() ? "" : ir::format("[{}]", ir::join(path_, "][")), error.message());
  }
}

void JsonColumn::add_text(std::string_view text) {
  std::ranges::copy(ids_of_text(text, *port_), std::back_inserter(ids_));
  if (!levels_.empty()) {
    end_sequence(0);
  }
}

void JsonColumn::add_item(Json value, size_t level) {
  if (level == levels_.size()) {
    if (is_sparse(port_->type.element)) {
      add_sparse_row(value);
    } else if (port_->type.element == Element::i32) {
      add_id(value);
    } else {
      add_row(value);
    }
    return;
  }
  const bool is_innermost = level + 1 == levels_.size();
  if (value.is_array()) {
    for_each_item(value, path_, [&](Json item) { add_item(item, level + 1); });
  } else if (value.is_string() && is_innermost && port_->vocabulary) {
    const std::vector<std::int32_t> ids = port_->vocabulary->encode(std::string_view(value));
    ids_.insert(ids_.end(), ids.begin(), ids.end());
  } else {
    ir::fail("expected a list, since the layer is {}{}, but got {}", to_string(port_->type),
             value.is_string() && !port_->vocabulary ? " and has no vocabulary" : "",
             kind_of(value));
  }
  end_sequence(level);
}

void JsonColumn::end_sequence(size_t level) {
  const std::int64_t end =
      level + 1 == levels_.size() ? rows() : std::ssize(levels_[level + 1]) - 1;
  levels_[level].push_back(static_cast<std::int32_t>(element_count({end})));
}

void JsonColumn::add_id(Json value) {
  if (value.is_number()) {
    ids_.push_back(checked_id(value.get_double().value(), port_->type));
  } else if (value.is_string() && port_->vocabulary) {
    ids_.push_back(port_->vocabulary->id_of(std::string_view(value)));
  } else {
    ir::fail("expected an id, but got {}{}", kind_of(value),
             value.is_string() ? ", and the layer has no vocabulary" : "");
  }
}

void JsonColumn::add_sparse_row(Json value) {
  if (!value.is_array()) {
    ir::fail("expected a list of a sparse row's entries, but got {}", kind_of(value));
  }
  for_each_item(value, path_, [&](Json entry) { add_sparse_entry(entry); });
  sparse_.starts.push_back(static_cast<std::int32_t>(element_count({std::ssize(sparse_.columns)})));
  check_sparse_row(sparse_, rows() - 1, port_->type);
}

void JsonColumn::add_sparse_entry(Json value) {
  if (port_->type.element == Element::sparse_float) {
    if (!value.is_array() || length_of(value) != 2) {
      ir::fail("expected a pair [column, value], but got {}",
               value.is_array() ? ir::format("a list of {}", length_of(value))
                                : std::string(kind_of(value)));
    }
    sparse_.values.push_back(float_of(value.at(1).value()));
    value = value.at(0).value();
  }
  if (!value.is_number()) {
    ir::fail("expected a column, but got {}", kind_of(value));
  }
  sparse_.columns.push_back(checked_id(value.get_double().value(), port_->type));
}

void JsonColumn::add_row(Json value) {
  const Shape shape = shape_of(value);
  if (!is_row(shape, port_->type)) {
    ir::fail("expected floats of shape {}, but got {}", to_string(port_->type.shape),
             shape.empty() ? std::string(kind_of(value)) : "the shape " + to_string(shape));
  }
  add_floats(value, shape);
}

void JsonColumn::add_floats(Json value, std::span<const std::int64_t> shape) {
  if (shape.empty()) {
    values_.push_back(float_of(value));
    return;
  }
  if (!value.is_array() || length_of(value) != shape.front()) {
    ir::fail("expected a list of {} items, like those before it, but got {}", shape.front(),
             value.is_array() ? std::to_string(length_of(value)) : std::string(kind_of(value)));
  }
  for_each_item(value, path_, [&](Json item) { add_floats(item, shape.subspan(1)); });
}

std::int64_t JsonColumn::rows() const {
  if (is_sparse(port_->type.element)) {
    return std::ssize(sparse_.starts) - 1;
  }
  return (std::ssize(ids_) + std::ssize(values_)) / port_->type.size();
}

Tensor JsonColumn::finish() && {
  if (is_sparse(port_->type.element)) {
    return Tensor(std::move(sparse_), std::move(levels_));
  }
  Shape shape = batch_shape(rows(), port_->type);
  if (port_->type.element == Element::i32) {
    return {std::move(ids_), std::move(shape), std::move(levels_)};
  }
  return {std::move(values_), std::move(shape), std::move(levels_)};
}

}  // namespace netc::runtime
