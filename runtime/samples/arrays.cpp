#include "runtime/samples/arrays.h"

#include <algorithm>

#include "ir/messages.h"

namespace netc::runtime {

bool holds_arrays(const fs::path& file) {
  return has_extension(file, ".npy") || has_extension(file, ".npz") ||
         has_extension(file, ".safetensors");
}

std::set<std::string> array_names(const std::vector<Port>& ports) {
  std::set<std::string> names;
  for (const Port& port : ports) {
    names.insert(port.name);
  }
  for (const Port& port : ports) {
    const auto add = [&](std::string_view suffix) {
      if (!names.insert(port.name + std::string(suffix)).second) {
        ir::fail(
            "the array '{0}{1}' would be both that layer and the {2} of '{0}'; rename the "
            "layer, or use JSON Lines",
            port.name, suffix, suffix.substr(1));
      }
    };
    std::ranges::for_each(offsets_suffixes, add);
    if (port.is_search()) {
      add(scores_suffix);
    }
  }
  return names;
}

std::vector<Offsets> offsets_beside(const NamedTensors& arrays, const std::string& name) {
  std::vector<Offsets> levels;
  for (const std::string_view suffix : offsets_suffixes) {
    const auto found = arrays.find(name + std::string(suffix));
    if (found == arrays.end()) {
      continue;
    }
    if (found->second.element() != Element::i32) {
      ir::fail("'{}' must hold integers", found->first);
    }
    if (levels.empty() && suffix != offsets_suffixes.front()) {
      ir::fail("'{}' needs '{}{}' beside it", found->first, name, offsets_suffixes.front());
    }
    levels.emplace_back(found->second.ids().begin(), found->second.ids().end());
  }
  return levels;
}

}  // namespace netc::runtime
