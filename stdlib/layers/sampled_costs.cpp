#include "netc/layers/sampled_costs.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <ranges>
#include <vector>

#include "ir/define_layer.h"
#include "stdlib/layers/common.h"

namespace netc {
namespace {

using ir::BinaryKind;
using ir::UnaryKind;
using ir::Value;

// A weight for each input and a bias, with a row for each class or node.
class Scorer {
 public:
  template <class Options>
  Scorer(const ir::Emitter& e, const Options& layer, std::int64_t rows)
      : ops_(&e.ops()), tables_(layers::weights_for(e, layer.input, rows, layer.param_attr)) {
    layers::check_one_level(e, {layer.input.front(), layer.label}, "label");
    for (const Layer& input : layer.input) {
      inputs_.push_back(e.floats(input));
    }
    if (Value* bias = e.bias({rows}, layer.bias_attr)) {
      tables_.push_back(ops_->reshape(bias, {rows, 1}));
      inputs_.push_back(ops_->literal(1));
    }
  }

  // The score of each row that `positions` lists.
  Value* at(Value* positions) const {
    ir::Values terms;
    for (const auto& [table, x] : std::views::zip(tables_, inputs_)) {
      terms.push_back(
          ops_->add(ir::GatherDot{}, {table, positions, layers::match_level(*ops_, x, positions)}));
    }
    return layers::total(*ops_, terms);
  }

 private:
  ir::Builder* ops_;
  ir::Values tables_;
  ir::Values inputs_;
};

template <class Options>
std::int64_t count_classes(const ir::Emitter& e, const Options& layer, std::int64_t least) {
  const std::int64_t labels = e.value(layer.label)->type.range;
  const std::int64_t classes = e.at_least(least, layer.num_classes.value_or(labels), "num_classes");
  if (classes < labels) {
    ir::fail_at("num_classes", "num_classes is {}, but {}", classes, e.describe(layer.label));
  }
  return classes;
}

// The distribution of nce's negative samples.
class Noise {
 public:
  Noise(const ir::Emitter& e, const Nce& layer, std::int64_t classes)
      : ops_(&e.ops()),
        classes_(classes),
        samples_(e.at_least(1, layer.num_neg_samples, "num_neg_samples")) {
    const OneOrMore<double>& given = layer.neg_distribution;
    if (given.empty()) {
      return;
    }
    std::vector<double> sums(given.size());
    std::partial_sum(given.begin(), given.end(), sums.begin());
    if (std::ssize(given) != classes || std::ranges::min(given) < 0 ||
        std::abs(sums.back() - 1) > 1e-3) {
      ir::fail_at("neg_distribution",
                  "neg_distribution must be {} probabilities that add up to 1, but is {} numbers "
                  "that add up to {:.6g}",
                  classes, given.size(), sums.back());
    }
    probabilities_ = ops_->constant({given.begin(), given.end()}, {classes, 1});
    cumulative_ = ops_->constant({sums.begin(), sums.end()}, {classes});
  }

  Value* draw(Value* like) const {
    Value* uniform = ops_->random(like, samples_);
    if (cumulative_ != nullptr) {
      return ops_->add(ir::Draw{.cumulative = true}, {cumulative_, uniform});
    }
    return ops_->unary(UnaryKind::floor,
                       ops_->times(uniform, ops_->literal(static_cast<float>(classes_))));
  }

  // The logarithm of how often each of those classes is expected among a row's samples.
  Value* log_count(Value* positions) const {
    const auto samples = static_cast<float>(samples_);
    if (probabilities_ == nullptr) {
      return ops_->literal(std::log(samples / static_cast<float>(classes_)));
    }
    return ops_->unary(UnaryKind::log, ops_->add(ir::GatherDot{}, {probabilities_, positions,
                                                                   ops_->literal(samples)}));
  }

 private:
  ir::Builder* ops_;
  std::int64_t classes_;
  std::int64_t samples_;
  Value* probabilities_ = nullptr;
  Value* cumulative_ = nullptr;
};

// The tree is a heap whose leaves are the classes. Gives the label's leaf and its ancestors,
// numbered from 1 at the root, and then zeros.
Value* heap_path(ir::Builder& ops, Value* label, std::int64_t classes, std::int64_t depth) {
  std::vector<float> halvings;
  for (int level = 0; level <= depth; ++level) {
    halvings.push_back(std::ldexp(1.0F, -level));
  }
  Value* leaf = ops.plus(ops.add(ir::ToFloat{}, {label}), ops.literal(static_cast<float>(classes)));
  return ops.unary(UnaryKind::floor, ops.times(leaf, ops.constant(halvings, {depth + 1})));
}

}  // namespace

NETC_FAMILY("Costs");

NETC_LAYER(nce, Nce,
           "Noise-contrastive estimation. With o = sigmoid(x . weight[c] + bias[c]) and q = "
           "num_neg_samples * neg_distribution[c]: -log(o / (o + q)) for each true class, and "
           "-log(q / (o + q)) for each one drawn at random.",
           "[D], id[K] or sparse[K] → [1]; weight [K, D], bias [K]") {
  ir::Builder& ops = e.ops();
  const bool several = is_sparse(e.value(layer.label)->type.element);
  Value* label = several ? e.value(layer.label) : e.ids(layer.label, "label");
  const std::int64_t classes = layers::countable(e, count_classes(e, layer, 1), "num_classes");
  const Scorer scorer(e, layer, classes);
  const Noise noise(e, layer, classes);
  // log(q / o), of which the two costs are softplus(x) and softplus(-x).
  const auto log_odds = [&](Value* positions) {
    return ops.plus(ops.unary(UnaryKind::softplus, ops.negative(scorer.at(positions))),
                    noise.log_count(positions));
  };
  Value* truths = ops.add(ir::ToFloat{}, {several ? ops.add(ir::SparseColumns{}, {label}) : label});
  Value* missed = ops.unary(UnaryKind::softplus, log_odds(truths));
  if (several) {
    missed = ops.add(ir::SegmentReduce{.kind = ir::Reduction::sum, .level = label->type.level},
                     {missed});
  }
  Value* fooled = ops.unary(UnaryKind::softplus, ops.negative(log_odds(noise.draw(label))));
  return layers::weighted(e, ops.plus(missed, ops.sum(fooled)), layer.weight);
}

NETC_LAYER(hsigmoid, Hsigmoid,
           "Hierarchical sigmoid. With c = label + K, the sum over j < floor(log2(c)) of log(1 + "
           "exp(z)) - bit_j(c) * z, where z = x . weight[n] + bias[n] and n = (c >> (j + 1)) - 1.",
           "[D], id[K] → [1]; weight [K - 1, D], bias [K - 1]") {
  ir::Builder& ops = e.ops();
  Value* label = e.ids(layer.label, "label");
  const std::int64_t classes = count_classes(e, layer, 2);
  const auto depth =
      static_cast<std::int64_t>(std::bit_width(static_cast<std::uint64_t>(classes - 1)));
  layers::countable(e, 2 * classes, "num_classes");
  Value* path = heap_path(ops, label, classes, depth);
  Value* parents = ops.slice(path, 1, depth + 1);
  Value* bits = ops.minus(ops.slice(path, 0, depth), ops.plus(parents, parents));
  Value* z = Scorer(e, layer, classes - 1).at(ops.minus(parents, ops.literal(1)));
  z = layer.pad_paths ? ops.clamp(z, -40, 40) : z;
  Value* costs = ops.minus(ops.unary(UnaryKind::softplus, z), ops.times(bits, z));
  // Above the root, z is 0, and its cost ln 2.
  return layer.pad_paths ? ops.sum(costs)
                         : ops.dot(costs, ops.binary(BinaryKind::min, parents, ops.literal(1)));
}

}  // namespace netc
