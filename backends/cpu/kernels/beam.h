// The bookkeeping of one sample's beam search. docs/language.md has the rule that it follows.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "backends/cpu/simd/row_functions.h"
#include "ir/ops/loop.h"

namespace netc::backends::cpu {

class Beam {
 public:
  struct Hypothesis {
    float score;
    std::int32_t id;      ///< Its last.
    std::int32_t parent;  ///< Which of the previous step's live hypotheses it extends.
    std::int32_t link;    ///< Where its ids before the last end in the trail, or -1.
  };

  /// Starts again with the empty hypothesis. `search.results` must be set.
  void reset(const ir::Search& search);

  /// Takes one row of log-probabilities for each live hypothesis.
  void advance(const float* log_probabilities, const RowFunctions& functions);

  /// Both are best first. The search is over when none is live.
  std::span<const Hypothesis> live() const { return live_; }
  std::span<const Hypothesis> finished() const { return finished_; }

  void append_ids(const Hypothesis& hypothesis, std::vector<std::int32_t>& ids) const;

 private:
  struct Link {
    std::int32_t id;
    std::int32_t before;
  };

  void rank_extensions(size_t parent, const float* log_probabilities, size_t capacity,
                       const RowFunctions& functions);
  bool ends(const Hypothesis& extension) const;
  void follow_standard_rule(const float* log_probabilities, const RowFunctions& functions);
  void follow_paddle_rule(const float* log_probabilities, const RowFunctions& functions);

  ir::Search search_{};
  size_t results_ = 0;
  std::int64_t length_ = 0;
  float lowest_finished_ = 0;  // Under Paddle's rule, the least score that was ever kept.
  std::vector<Hypothesis> live_;
  std::vector<Hypothesis> finished_;
  std::vector<Hypothesis> ranked_;
  std::vector<Hypothesis> continued_;
  std::vector<Link> trail_;  // Hypotheses share their common beginnings.
};

}  // namespace netc::backends::cpu
