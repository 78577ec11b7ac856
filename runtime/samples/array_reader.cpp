#include <algorithm>
#include <ranges>
#include <set>
#include <utility>

#include "ir/messages.h"
#include "runtime/batches.h"
#include "runtime/formats/tensor_files.h"
#include "runtime/inputs.h"
#include "runtime/samples/arrays.h"

namespace netc::runtime {
namespace {

// Arrays often hold pixels as integers, and ids as floats.
Tensor with_element(const Tensor& array, const Type& type) {
  if (array.element() == type.element) {
    return array;
  }
  if (type.element == Element::f32) {
    return {std::vector<float>(array.ids().begin(), array.ids().end()), array.shape()};
  }
  std::vector<std::int32_t> ids;
  for (const auto [index, value] : std::views::enumerate(array.values())) {
    try {
      ids.push_back(checked_id(value, type));
    } catch (const Error& error) {
      ir::fail("element {}: {}", index, error.message());
    }
  }
  return {std::move(ids), array.shape()};
}

Tensor batch_of(const NamedTensors& arrays, const Port& port) {
  std::vector<Offsets> levels;
  for (const std::string_view suffix : offsets_suffixes) {
    if (const auto found = arrays.find(port.name + std::string(suffix)); found != arrays.end()) {
      if (found->second.element() != Element::i32) {
        ir::fail("'{}' must hold integers", found->first);
      }
      levels.emplace_back(found->second.ids().begin(), found->second.ids().end());
    }
  }
  const Tensor rows = with_element(arrays.at(port.name), port.type);
  return conform(relaid(rows, rows.shape(), std::move(levels)), port.type);
}

NamedTensors arrays_for(const fs::path& file, const std::vector<Port>& ports) {
  if (has_extension(file, ".npy")) {
    if (ports.size() != 1) {
      ir::fail("{} holds one array, but the outputs need {} inputs; use .npz or JSON Lines",
               file.string(), ports.size());
    }
    return {{ports.front().name, read_npy(file)}};
  }
  std::set<std::string> wanted;
  for (const Port& port : ports) {
    wanted.insert(port.name);
    for (const std::string_view suffix : offsets_suffixes) {
      wanted.insert(port.name + std::string(suffix));
    }
  }
  std::vector<std::string> names;
  NamedTensors arrays = read_tensors(
      file, [&](const std::string& name) { return wanted.contains(names.emplace_back(name)); });
  for (const Port& port : ports) {
    if (!arrays.contains(port.name)) {
      ir::fail("{} has no array named '{}'; it has {}", file.string(), port.name,
               names.empty() ? "none" : ir::join(names));
    }
  }
  return arrays;
}

class ArrayReader : public SampleReader {
 public:
  ArrayReader(const fs::path& file, const std::vector<Port>& ports) {
    const NamedTensors arrays = arrays_for(file, ports);
    for (const Port& port : ports) {
      all_[port.name] = at_place(ir::format("{}: input '{}'", file.string(), port.name),
                                 [&] { return batch_of(arrays, port); });
    }
    samples_ = at_place(file.string(), [&] { return count_samples(all_); });
  }

 private:
  std::optional<Inputs> read(std::int64_t count) override {
    if (position_ == samples_) {
      return std::nullopt;
    }
    const std::int64_t begin = position_;
    position_ += std::min(count, samples_ - position_);
    Inputs batch;
    for (const auto& [name, tensor] : all_) {
      batch[name] = slice_samples(tensor, begin, position_);
    }
    return batch;
  }

  Inputs all_;
  std::int64_t samples_ = 0;
  std::int64_t position_ = 0;
};

}  // namespace

std::unique_ptr<SampleReader> read_arrays(const fs::path& file, const std::vector<Port>& ports) {
  return std::make_unique<ArrayReader>(file, ports);
}

}  // namespace netc::runtime
