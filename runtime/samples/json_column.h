#pragma once

#include <simdjson.h>

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "netc/results.h"

namespace netc::runtime {

/// Packs the JSON values of one data layer, a sample at a time, into a batch.
class JsonColumn {
 public:
  /// The port must outlive the column.
  explicit JsonColumn(const Port& port);

  const std::string& name() const { return port_->name; }

  /// An error names the field and the place in it, as in `words[3]`.
  void add_sample(simdjson::dom::element value);
  /// For a layer with a vocabulary, that is not nested.
  void add_text(std::string_view text);
  Tensor finish() &&;

 private:
  void add_item(simdjson::dom::element value, size_t level);
  void end_sequence(size_t level);
  void add_id(simdjson::dom::element value);
  void add_sparse_row(simdjson::dom::element value);
  void add_sparse_entry(simdjson::dom::element value);
  void add_row(simdjson::dom::element value);
  void add_floats(simdjson::dom::element value, std::span<const std::int64_t> shape);
  std::int64_t rows() const;

  const Port* port_;
  std::vector<float> values_;
  std::vector<std::int32_t> ids_;
  SparseRows sparse_;
  std::vector<Offsets> levels_;
  std::vector<size_t> path_;  ///< The indices that lead to the value being read.
};

/// "a string", "a list" and so on, for errors.
std::string_view kind_of(simdjson::dom::element value);

}  // namespace netc::runtime
