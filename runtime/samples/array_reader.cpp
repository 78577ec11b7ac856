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
  const bool wants_ids = type.element == Element::i32;
  if (wants_ids == (array.element() == Element::i32)) {
    return array;
  }
  if (!wants_ids) {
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

// Rows without offsets pass for one long sample, so offsets under a wrong name would go unnoticed.
void refuse_misnamed_offsets(const Port& port, std::span<const std::string> unknown) {
  for (const std::string& name : unknown) {
    if (name.starts_with(port.name + '.') || name.starts_with(port.name + "_offset")) {
      ir::fail(
          "the array '{0}' means nothing to netc; sequences are laid out by '{1}{2}', and "
          "nested ones also by '{1}{3}'",
          name, port.name, offsets_suffixes[0], offsets_suffixes[1]);
    }
  }
}

Tensor batch_of(const NamedTensors& arrays, const Port& port,
                std::span<const std::string> unknown) {
  std::vector<Offsets> levels = offsets_beside(arrays, port.name);
  if (std::ssize(levels) < port.type.depth()) {
    refuse_misnamed_offsets(port, unknown);
  }
  const Tensor rows = with_element(arrays.at(port.name), port.type);
  return conform(relaid(rows, rows.shape(), std::move(levels)), port.type);
}

Inputs read_samples(const fs::path& file, const std::vector<Port>& ports) {
  NamedTensors arrays;
  std::vector<std::string> unknown;
  if (!has_extension(file, ".npy")) {
    const std::set<std::string> wanted = array_names(ports);
    arrays = read_tensors(file, [&](const std::string& name) {
      if (!wanted.contains(name)) {
        unknown.push_back(name);
      }
      return wanted.contains(name);
    });
  } else if (ports.size() == 1) {
    arrays[ports.front().name] = read_npy(file);
  } else {
    ir::fail("{} holds one array, but the outputs need {} inputs; use .npz or JSON Lines",
             file.string(), ports.size());
  }
  return at_place(file.string(), [&] { return samples_in(arrays, ports, unknown); });
}

class ArrayReader : public SampleReader {
 public:
  ArrayReader(const fs::path& file, const std::vector<Port>& ports)
      : name_(file), all_(read_samples(file, ports)), samples_(count_samples(all_)) {}

  std::string place_of(std::int64_t sample) const override {
    return ir::format("{}: sample {}", name_, begin_ + sample);
  }

 private:
  std::optional<Inputs> read(std::int64_t count) override {
    if (position_ == samples_) {
      return std::nullopt;
    }
    begin_ = position_;
    position_ += std::min(count, samples_ - position_);
    Inputs batch;
    for (const auto& [name, tensor] : all_) {
      batch[name] = slice_samples(tensor, begin_, position_);
    }
    return batch;
  }

  std::string name_;
  Inputs all_;
  std::int64_t samples_;
  std::int64_t begin_ = 0;  ///< Of the latest batch.
  std::int64_t position_ = 0;
};

}  // namespace

Inputs samples_in(const NamedTensors& arrays, const std::vector<Port>& ports,
                  std::span<const std::string> unknown) {
  Inputs inputs;
  for (const Port& port : ports) {
    if (!arrays.contains(port.name)) {
      std::set<std::string> names(unknown.begin(), unknown.end());
      std::ranges::copy(arrays | std::views::keys, std::inserter(names, names.end()));
      ir::fail("there is no array named '{}'; the file has {}", port.name,
               names.empty() ? "none" : ir::join(names));
    }
    inputs[port.name] = at_place(ir::format("input '{}'", port.name),
                                 [&] { return batch_of(arrays, port, unknown); });
  }
  count_samples(inputs);  // Throws if they differ.
  return inputs;
}

std::unique_ptr<SampleReader> read_arrays(const fs::path& file, const std::vector<Port>& ports) {
  return std::make_unique<ArrayReader>(file, ports);
}

}  // namespace netc::runtime
