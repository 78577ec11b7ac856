#include "ir/messages.h"

#include <algorithm>
#include <numeric>
#include <vector>

namespace netc::ir {
namespace {

// Swapping two neighbours counts as one edit: it is the commonest typing mistake.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> older(b.size() + 1);
  std::vector<size_t> previous(b.size() + 1);
  std::vector<size_t> current(b.size() + 1);
  std::ranges::iota(previous, size_t{0});
  for (size_t i = 1; i <= a.size(); ++i) {
    current[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t replaced = previous[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1);
      current[j] = std::min({replaced, previous[j] + 1, current[j - 1] + 1});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        current[j] = std::min(current[j], older[j - 2] + 1);
      }
    }
    older.swap(previous);
    previous.swap(current);
  }
  return previous.back();
}

}  // namespace

std::string vformat(std::string_view pattern, std::format_args arguments) {
  return std::vformat(pattern, arguments);
}

std::string suggestion(std::string_view unknown, std::span<const std::string> candidates) {
  constexpr size_t longest_compared = 256;  // The distance takes quadratic time.
  if (unknown.size() > longest_compared) {
    return "";
  }
  size_t best_distance = ((unknown.size() + 1) / 3) + 1;
  const std::string* best = nullptr;
  for (const std::string& candidate : candidates) {
    if (candidate.size() >= unknown.size() + best_distance) {
      continue;
    }
    if (const size_t distance = edit_distance(unknown, candidate); distance < best_distance) {
      best_distance = distance;
      best = &candidate;
    }
  }
  return best == nullptr ? "" : ir::format("; did you mean '{}'?", *best);
}

}  // namespace netc::ir
