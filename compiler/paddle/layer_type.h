// What the importer knows of each of Paddle's layer types.
#pragma once

#include <bitset>
#include <cstdint>
#include <limits>
#include <span>
#include <string_view>
#include <vector>

#include "compiler/paddle/expression.h"

namespace netc::paddle {

struct Node;
class Translation;

/// A bit for each depth: one row a sample, a sequence, a nested sequence.
using Depths = std::bitset<3>;
inline constexpr Depths row{0b001};
inline constexpr Depths sequence{0b010};
inline constexpr Depths nested{0b100};
inline constexpr Depths any_depth{0b111};

/// A bit for each `Element`.
using Elements = std::bitset<4>;
inline constexpr Elements dense{0b0001};
inline constexpr Elements ids{0b0010};
inline constexpr Elements sparse_binary{0b0100};
inline constexpr Elements sparse{0b1100};
inline constexpr Elements any_element{0b1111};

/// An input's depth, compared with that of the layer that reads it.
enum class Relation : std::uint8_t {
  same,
  deeper,
  shallower,
  stepped,  ///< Deeper, or both are rows: a group repeats a row at every step.
  unrelated,
};

/// What a layer asks of one input.
struct Demand {
  Elements elements = dense;
  std::int64_t range = 0;  ///< Of ids, where the layer decides it.
  Depths depths = any_depth;
  Depths usual_depths = any_depth;  ///< These count where nothing else decides.
  Relation relation = Relation::same;
};

/// A layer's demands start as those of a row-wise layer on dense inputs.
struct Demands {
  Depths own_depths = any_depth;
  std::vector<Demand> inputs{};
};

inline constexpr int many = std::numeric_limits<int>::max();

struct LayerType {
  /// What Paddle's engine did with a layer's output, beyond adding its bias.
  enum class Finish : std::uint8_t {
    all,         ///< The activation, dropout and error clipping.
    activation,  ///< The activation alone.
    cost,        ///< None of those; `coeff` scales the gradient.
    plain_cost,  ///< Nothing.
  };

  std::string_view name;
  int fewest_inputs = 1;
  int most_inputs = 1;
  /// The netc call without its bias, activation and name.
  Expression (*translate)(Translation&) = nullptr;
  void (*demand)(const Node&, Demands&) = nullptr;
  Finish finish = Finish::all;

  bool is_cost() const { return finish >= Finish::cost; }
};

using LayerTypes = std::span<const LayerType>;

LayerTypes convolution_types();
LayerTypes cost_types();
LayerTypes detection_types();
LayerTypes image_types();
LayerTypes mixed_types();
LayerTypes recurrent_types();
LayerTypes row_types();
LayerTypes sequence_types();

/// It also knows the names that Paddle gave a type for its back ends. An unknown name is an error.
const LayerType& layer_type(std::string_view name);

// Demands that several families make.

void demand_images(const Node& node, Demands& demands);
void demand_sequences(const Node& node, Demands& demands);
/// For a layer whose result has the same depth whether this input is nested or not.
constexpr Demand whole_sequences(Elements elements = dense, std::int64_t range = 0) {
  return {.elements = elements,
          .range = range,
          .depths = sequence | nested,
          .relation = Relation::unrelated};
}
/// An id that is a position in a sequence, one for each sample.
Demand demand_position(const Node& input);

}  // namespace netc::paddle
