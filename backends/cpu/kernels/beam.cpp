#include "backends/cpu/kernels/beam.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "ir/messages.h"

namespace netc::backends::cpu {
namespace {

using Hypothesis = Beam::Hypothesis;

// The score that a newcomer must beat to enter a list of `capacity`.
float bar(const std::vector<Hypothesis>& best, size_t capacity) {
  return best.size() < capacity ? -INFINITY : best.back().score;
}

// Of equal scores, the earlier stays ahead.
void admit(std::vector<Hypothesis>& best, size_t capacity, const Hypothesis& newcomer) {
  if (newcomer.score <= bar(best, capacity)) {
    return;
  }
  if (best.size() == capacity) {
    best.pop_back();
  }
  best.insert(std::ranges::upper_bound(best, newcomer.score, std::greater{}, &Hypothesis::score),
              newcomer);
}

}  // namespace

void Beam::reset(const ir::Search& search) {
  search_ = search;
  results_ = static_cast<size_t>(search.results.value_or(search.beam_size));
  length_ = 0;
  lowest_finished_ = 0;
  live_.assign(
      1, {.score = 0, .id = static_cast<std::int32_t>(search.bos_id), .parent = 0, .link = -1});
  finished_.clear();
  trail_.clear();
}

// Offers the extensions of one live hypothesis to `ranked_`.
void Beam::rank_extensions(size_t parent, const float* log_probabilities, size_t capacity,
                           const RowFunctions& functions) {
  // The standard rule stops early, which is right only while scores fall.
  const float highest = search_.rule == ir::SearchRule::standard ? 1e-4F : INFINITY;
  const std::int64_t ids = search_.vocabulary;
  const Hypothesis& before = live_[parent];
  std::int32_t link = -1;
  if (length_ > 1) {
    link = static_cast<std::int32_t>(trail_.size());
    trail_.emplace_back(before.id, before.link);
  }
  const float* row = log_probabilities + (static_cast<std::int64_t>(parent) * ids);
  const auto next_from = [&](std::int64_t id) {
    return functions.find_above(row, id, ids, before.score, bar(ranked_, capacity));
  };
  for (std::int64_t id = next_from(0); id < ids; id = next_from(id + 1)) {
    if (!(row[id] <= highest)) {
      ir::fail(
          "a search's step must return probabilities, but one is negative, above 1 or not a "
          "number; end the step with act=softmax");
    }
    admit(ranked_, capacity,
          {.score = before.score + row[id],
           .id = static_cast<std::int32_t>(id),
           .parent = static_cast<std::int32_t>(parent),
           .link = link});
  }
}

bool Beam::ends(const Hypothesis& extension) const {
  return extension.id == search_.eos_id || length_ == search_.max_length;
}

void Beam::advance(const float* log_probabilities, const RowFunctions& functions) {
  ++length_;
  if (search_.rule == ir::SearchRule::standard) {
    follow_standard_rule(log_probabilities, functions);
  } else {
    follow_paddle_rule(log_probabilities, functions);
  }
}

void Beam::follow_standard_rule(const float* log_probabilities, const RowFunctions& functions) {
  // Each live hypothesis has one extension that ends in eos, so a beam's worth of others are among
  // the best `beam_size + live`.
  const size_t capacity = static_cast<size_t>(search_.beam_size) + live_.size();
  ranked_.clear();
  for (size_t parent = 0; parent < live_.size(); ++parent) {
    rank_extensions(parent, log_probabilities, capacity, functions);
  }
  live_.clear();
  std::int64_t rank = 0;
  for (const Hypothesis& extension : ranked_) {
    if (ends(extension) && rank < search_.beam_size) {
      admit(finished_, results_, extension);
    } else if (!ends(extension) && std::ssize(live_) < search_.beam_size) {
      live_.push_back(extension);
    }
    ++rank;
  }
  // Scores only fall, so these can neither become results nor crowd out one that could.
  std::erase_if(live_, [&](const Hypothesis& hypothesis) {
    return hypothesis.score <= bar(finished_, results_);
  });
}

void Beam::follow_paddle_rule(const float* log_probabilities, const RowFunctions& functions) {
  constexpr size_t unbounded = SIZE_MAX;
  const auto width = static_cast<size_t>(search_.beam_size);
  continued_.clear();
  for (size_t parent = 0; parent < live_.size(); ++parent) {
    ranked_.clear();
    rank_extensions(parent, log_probabilities, width, functions);
    for (const Hypothesis& extension : ranked_) {
      ends(extension) ? admit(finished_, unbounded, extension)
                      : admit(continued_, width, extension);
    }
  }
  live_.swap(continued_);
  if (!live_.empty()) {
    std::erase_if(finished_,
                  [&](const Hypothesis& done) { return done.score < live_.back().score; });
    lowest_finished_ =
        finished_.empty() ? lowest_finished_ : std::min(lowest_finished_, finished_.back().score);
    if (finished_.size() >= width && lowest_finished_ >= live_.front().score) {
      live_.clear();
    }
  }
  if (live_.empty()) {
    finished_.resize(std::min(finished_.size(), results_));
  }
}

void Beam::append_ids(const Hypothesis& hypothesis, std::vector<std::int32_t>& ids) const {
  const auto start = std::ssize(ids);
  ids.push_back(hypothesis.id);
  for (std::int32_t link = hypothesis.link; link != -1;
       link = trail_[static_cast<size_t>(link)].before) {
    ids.push_back(trail_[static_cast<size_t>(link)].id);
  }
  std::reverse(ids.begin() + start, ids.end());
}

}  // namespace netc::backends::cpu
