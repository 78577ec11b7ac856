// Matching boxes to priors for training, and choosing among boxes for detection.
#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>
#include <span>
#include <string>
#include <vector>

#include "backends/cpu/kernels/kernels.h"
#include "ir/messages.h"

namespace netc::backends::cpu {
namespace {

constexpr std::int64_t prior_floats = 8;
constexpr std::int64_t label_floats = 6;

// Its axes are x and y.
struct Box {
  std::array<float, 2> low;
  std::array<float, 2> high;

  static Box at(const float* corners) {
    return {.low = {corners[0], corners[1]}, .high = {corners[2], corners[3]}};
  }

  float extent(size_t axis) const { return high[axis] - low[axis]; }
  float centre(size_t axis) const { return (low[axis] + high[axis]) / 2; }
  float area() const { return extent(0) * extent(1); }
};

// The intersection over the union.
float overlap(const Box& a, const Box& b) {
  const auto common = [&](size_t axis) {
    return std::max(std::min(a.high[axis], b.high[axis]) - std::max(a.low[axis], b.low[axis]),
                    0.0F);
  };
  const float both = common(0) * common(1);
  return both > 0 ? both / (a.area() + b.area() - both) : 0;
}

void encode(const Box& box, const float* prior, float* offsets) {
  const Box base = Box::at(prior);
  const float* variances = prior + 4;
  for (const size_t axis : {0UZ, 1UZ}) {
    offsets[axis] = (box.centre(axis) - base.centre(axis)) / base.extent(axis) / variances[axis];
    offsets[axis + 2] =
        std::log(std::abs(box.extent(axis) / base.extent(axis))) / variances[axis + 2];
  }
}

Box decode(const float* offsets, const float* prior) {
  const Box base = Box::at(prior);
  const float* variances = prior + 4;
  Box box{};
  for (const size_t axis : {0UZ, 1UZ}) {
    const float centre = (variances[axis] * offsets[axis] * base.extent(axis)) + base.centre(axis);
    const float extent = std::exp(variances[axis + 2] * offsets[axis + 2]) * base.extent(axis);
    box.low[axis] = centre - (extent / 2);
    box.high[axis] = centre + (extent / 2);
  }
  return box;
}

// Something about a prior, and either a class or a labelled box.
struct Scored {
  float score;
  std::int32_t prior;
  std::int32_t other = 0;
};

// Keeps the best `count`, in order. Ties go to the earlier prior.
void keep_best(std::vector<Scored>& items, std::int64_t count) {
  const auto is_better = [](const Scored& a, const Scored& b) {
    return a.score != b.score ? a.score > b.score
                              : std::pair(a.prior, a.other) < std::pair(b.prior, b.other);
  };
  if (count < std::ssize(items)) {
    std::ranges::nth_element(items, items.begin() + count, is_better);
    items.resize(static_cast<size_t>(count));
  }
  std::ranges::sort(items, is_better);
}

// One sample's priors, and its score for each prior and class.
struct Predictions {
  const float* priors;
  const float* scores;
  std::int64_t count;
  std::int64_t classes;

  const float* prior(std::int64_t index) const { return priors + (index * prior_floats); }
};

class PredictionPorts {
 public:
  explicit PredictionPorts(const Site& site)
      : priors_(site.input(0)), scores_(site.input(1)), shared_(site.operand(0)->is_shared()) {}

  std::int64_t samples(Frame& frame) const { return frame[scores_].rows; }
  std::int64_t cycles() const { return 4 * scores_.width; }

  Predictions of(Frame& frame, std::int64_t sample) const {
    const std::int64_t count = priors_.width / prior_floats;
    return {.priors = frame[priors_].floats() + (shared_ ? 0 : sample * priors_.width),
            .scores = frame[scores_].floats() + (sample * scores_.width),
            .count = count,
            .classes = scores_.width / count};
  }

 private:
  Port priors_;
  Port scores_;
  bool shared_;
};

class Matcher {
 public:
  Matcher(const ir::MatchBoxes& op, const Predictions& predictions, std::span<const float> labels)
      : op_(op),
        predictions_(predictions),
        labels_(labels),
        nearest_(static_cast<size_t>(predictions.count)),
        matches_(nearest_.size(), -1) {}

  void write(float* out) {
    match();
    const std::int64_t count = predictions_.count;
    float* classes = out;
    float* matched = out + count;
    float* offsets = out + (2 * count);
    std::fill(std::fill_n(classes, count, -1.0F), offsets + (4 * count), 0.0F);
    for (const auto [prior, box] : std::views::enumerate(matches_)) {
      if (box != -1) {
        classes[prior] = *label(box);
        matched[prior] = 1;
        encode(Box::at(label(box) + 1), predictions_.prior(prior), offsets + (4 * prior));
      }
    }
    for (const Scored& negative : hardest_negatives()) {
      classes[negative.prior] = static_cast<float>(op_.background);
    }
  }

 private:
  std::int32_t box_count() const {
    return static_cast<std::int32_t>(std::ssize(labels_) / label_floats);
  }
  const float* label(std::int64_t box) const { return labels_.data() + (box * label_floats); }

  // Also notes each prior's nearest box.
  std::vector<Scored> overlapping_pairs() {
    constexpr float least_overlap = 1e-6F;
    std::vector<Scored> pairs;
    for (std::int32_t box = 0; box < box_count(); ++box) {
      const float kind = *label(box);
      if (kind != std::floor(kind) || kind < 0 ||
          kind >= static_cast<float>(predictions_.classes)) {
        ir::fail("a box has the class {}, but the classes are 0 to {}", kind,
                 predictions_.classes - 1);
      }
      for (std::int32_t prior = 0; prior < predictions_.count; ++prior) {
        const float score = overlap(Box::at(predictions_.prior(prior)), Box::at(label(box) + 1));
        if (score > least_overlap) {
          pairs.emplace_back(score, prior, box);
          Scored& nearest = nearest_[static_cast<size_t>(prior)];
          nearest = score > nearest.score ? pairs.back() : nearest;
        }
      }
    }
    return pairs;
  }

  // Each box first takes the free prior that suits it best. Other priors then go to a close box.
  void match() {
    std::vector<Scored> pairs = overlapping_pairs();
    while (!pairs.empty()) {
      const Scored best = std::ranges::max(
          pairs, {}, [](const Scored& pair) { return std::pair(pair.score, -pair.prior); });
      matches_[static_cast<size_t>(best.prior)] = best.other;
      std::erase_if(pairs, [&](const Scored& pair) {
        return pair.prior == best.prior || pair.other == best.other;
      });
    }
    for (auto [match, nearest] : std::views::zip(matches_, nearest_)) {
      if (match == -1 && nearest.score > 0 && nearest.score >= op_.least_overlap) {
        match = nearest.other;
      }
    }
  }

  // The unmatched priors that most look like some object.
  std::vector<Scored> hardest_negatives() const {
    std::vector<Scored> negatives;
    float positives = 0;
    for (std::int32_t prior = 0; prior < predictions_.count; ++prior) {
      if (matches_[static_cast<size_t>(prior)] != -1) {
        ++positives;
      } else if (nearest_[static_cast<size_t>(prior)].score < op_.most_negative_overlap) {
        negatives.emplace_back(best_object_score(prior), prior);
      }
    }
    keep_best(negatives,
              static_cast<std::int64_t>(std::min(positives * op_.negatives_per_match,
                                                 static_cast<float>(predictions_.count))));
    return negatives;
  }

  float best_object_score(std::int64_t prior) const {
    float best = -INFINITY;
    for (std::int64_t kind = 0; kind < predictions_.classes; ++kind) {
      best = kind == op_.background
                 ? best
                 : std::max(best, predictions_.scores[(prior * predictions_.classes) + kind]);
    }
    return best;
  }

  ir::MatchBoxes op_;
  Predictions predictions_;
  std::span<const float> labels_;
  std::vector<Scored> nearest_;
  std::vector<std::int32_t> matches_;
};

std::vector<std::vector<Scored>> candidates_by_class(const ir::Detect& op,
                                                     const Predictions& predictions) {
  std::vector<std::vector<Scored>> candidates(static_cast<size_t>(predictions.classes));
  const float* score = predictions.scores;
  for (std::int32_t prior = 0; prior < predictions.count; ++prior) {
    for (std::int32_t kind = 0; kind < predictions.classes; ++kind, ++score) {
      if (*score > op.least_score && kind != op.background) {
        candidates[static_cast<size_t>(kind)].emplace_back(*score, prior, kind);
      }
    }
  }
  return candidates;
}

// Gives the rows of one sample, by class and then by score.
void detect(const ir::Detect& op, const Predictions& predictions, const float* offsets,
            std::vector<float>& rows) {
  const auto box_of = [&](const Scored& item) {
    return decode(offsets + (4 * item.prior), predictions.prior(item.prior));
  };
  std::vector<Scored> kept;
  for (std::vector<Scored>& candidates : candidates_by_class(op, predictions)) {
    keep_best(candidates, op.most_candidates);
    std::vector<Box> better;
    for (const Scored& candidate : candidates) {
      const Box box = box_of(candidate);
      if (std::ranges::none_of(
              better, [&](const Box& other) { return overlap(box, other) > op.most_overlap; })) {
        better.push_back(box);
        kept.push_back(candidate);
      }
    }
  }
  keep_best(kept, op.most_kept);
  std::ranges::stable_sort(kept, {}, &Scored::other);
  rows.clear();
  for (const Scored& item : kept) {
    const auto [low, high] = box_of(item);
    rows.insert(rows.end(), {static_cast<float>(item.other), item.score});
    for (const float edge : {low[0], low[1], high[0], high[1]}) {
      rows.push_back(std::clamp(edge, 0.0F, 1.0F));
    }
  }
}

struct Detections {
  std::vector<std::vector<float>> rows;
  Segments lengths;
};

}  // namespace

Kernel make_kernel(const ir::MatchBoxes& op, const Site& site) {
  return [op, predictions = PredictionPorts(site), labels = site.input(2),
          out = site.output()](Frame& frame) {
    const Segments& boxes = *frame[labels].outer;
    float* result = frame.allocate(out, {.rows = boxes.count()});
    frame.team.for_each(boxes.count(), predictions.cycles(), [&](std::int64_t sample) {
      const std::span own(frame[labels].floats() + (boxes.begin(sample) * label_floats),
                          static_cast<size_t>(boxes.length(sample) * label_floats));
      Matcher(op, predictions.of(frame, sample), own).write(result + (sample * out.width));
    });
  };
}

Kernel make_kernel(const ir::Detect& op, const Site& site) {
  return [op, layer = site.node().layer, predictions = PredictionPorts(site),
          offsets = site.input(2), out = site.output(),
          scratch = site.prepare.new_scratch()](Frame& frame) {
    auto& [rows, lengths] = frame.scratch<Detections>(scratch);
    rows.resize(static_cast<size_t>(predictions.samples(frame)));
    frame.team.for_each(std::ssize(rows), predictions.cycles(), [&](std::int64_t sample) {
      detect(op, predictions.of(frame, sample), frame[offsets].floats() + (sample * offsets.width),
             rows[static_cast<size_t>(sample)]);
    });
    lengths.clear(layer);
    for (const std::vector<float>& found : rows) {
      lengths.append(std::ssize(found) / out.width);
    }
    std::ranges::copy(rows | std::views::join, frame.allocate(out, Layout{}.deepened(lengths)));
  };
}

}  // namespace netc::backends::cpu
