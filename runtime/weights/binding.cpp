#include "runtime/weights/binding.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <string>

#include "ir/messages.h"
#include "runtime/weights/fresh.h"

namespace netc::runtime {
namespace {

using Lines = std::vector<std::string>;
using ByName = std::map<std::string, const StoredTensor*>;

Shape shape_of(const proto::Parameter& parameter) {
  return {parameter.shape().begin(), parameter.shape().end()};
}

std::string origin_of(const StoredTensor& tensor) {
  return tensor.original_name == tensor.name
             ? tensor.checkpoint
             : ir::format("'{}' in {}", tensor.original_name, tensor.checkpoint);
}

std::string misshapen(const StoredTensor& tensor, const Shape& wanted) {
  const bool is_turned = std::ranges::equal(tensor.shape | std::views::reverse, wanted);
  return ir::format("misshapen: '{}' must be {}, but is {} ({}){}", tensor.name, to_string(wanted),
                    to_string(tensor.shape), origin_of(tensor),
                    is_turned ? "; does it need a transpose?" : "");
}

// A checkpoint's names often differ from the model's by a prefix alone.
std::string hint_for(const std::string& missing, const Lines& surplus) {
  for (const std::string& name : surplus) {
    if (name.ends_with('.' + missing) || missing.ends_with('.' + name)) {
      return ir::format("; did you mean '{}'?", name);
    }
  }
  return ir::suggestion(missing, surplus);
}

void report_unmatched(const std::vector<const proto::Parameter*>& missing, const ByName& surplus,
                      Lines& faults) {
  constexpr size_t max_comparisons = 100'000;
  Lines candidates;
  if (missing.size() * surplus.size() <= max_comparisons) {
    candidates = surplus | std::views::keys | std::ranges::to<Lines>();
  }
  for (const proto::Parameter* parameter : missing) {
    faults.push_back(ir::format("missing: '{}' {}{}", parameter->name(),
                                to_string(shape_of(*parameter)),
                                hint_for(parameter->name(), candidates)));
  }
  for (const auto& [name, tensor] : surplus) {
    faults.push_back(
        ir::format("surplus: '{}' {} ({})", name, to_string(tensor->shape), origin_of(*tensor)));
  }
}

ByName index_by_name(const std::vector<StoredTensor>& stored, Lines& faults) {
  ByName by_name;
  for (const StoredTensor& tensor : stored) {
    if (const auto [first, is_new] = by_name.emplace(tensor.name, &tensor); !is_new) {
      faults.push_back(ir::format("repeated: '{}' ({} and {})", tensor.name,
                                  origin_of(*first->second), origin_of(tensor)));
    }
  }
  return by_name;
}

}  // namespace

NamedTensors bind_parameters(const proto::ModelConfig& config,
                             const std::vector<StoredTensor>& stored,
                             std::optional<std::uint64_t> seed) {
  Lines faults;
  ByName unused = index_by_name(stored, faults);
  std::vector<const proto::Parameter*> missing;
  NamedTensors weights;
  for (const proto::Parameter& parameter : config.parameters()) {
    const std::string& name = parameter.name();
    const auto found = unused.extract(name);
    if (found.empty() && seed) {
      weights[name] = fresh_weights(parameter, *seed);
    } else if (found.empty()) {
      missing.push_back(&parameter);
    } else if (const StoredTensor& tensor = *found.mapped(); tensor.shape != shape_of(parameter)) {
      faults.push_back(misshapen(tensor, shape_of(parameter)));
    } else if (weights.emplace(name, tensor.read()).first->second.element() != Element::f32) {
      faults.push_back(ir::format("integers: '{}' must hold floats ({})", name, origin_of(tensor)));
    }
  }
  report_unmatched(missing, unused, faults);
  if (!faults.empty()) {
    ir::fail("the weights do not fit the model:\n  {}", ir::join(faults, "\n  "));
  }
  return weights;
}

}  // namespace netc::runtime
