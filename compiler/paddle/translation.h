// What a layer type's `translate` sees of its layer, and of the model around it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/paddle/graph.h"
#include "compiler/paddle/inference.h"
#include "compiler/paddle/layer_type.h"
#include "compiler/paddle/parameters.h"
#include "compiler/paddle/script.h"
#include "ir/messages.h"

namespace netc::paddle {

/// A node as the script has it.
struct Written {
  std::string variable{};
  bool is_visible = false;
  /// Of a row in netc, or empty where the importer has no need to know it.
  Shape shape{};
  /// The call that has the secondary outputs, if `variable` is a later one.
  std::string with_secondary_outputs{};
  /// Paddle gave it as one value for the batch, so an output must do the same.
  bool belongs_to_batch = false;
};

/// The state of an import. The vectors are by node.
struct Workspace {
  Script script{};
  Parameters parameters;
  std::vector<ValueType> types;
  std::vector<Written> written;
  bool intended = false;

  /// Throws if the script cannot read the node here.
  const Written& read(const Node& node) const;
  /// Throws unless the user has asked for what the config means.
  void meet_quirk(std::string_view what_paddle_did) const;
  Expression param_attr(const Node& user, const std::string& name, const Layout& layout);
};

class Translation {
 public:
  Translation(const Node& node, Workspace& workspace) : node_(&node), workspace_(&workspace) {}

  const Node& node() const { return *node_; }
  Workspace& workspace() const { return *workspace_; }
  const LayerConfig& config() const { return *node_->config; }
  std::int64_t size() const { return node_->size(); }
  /// For noting what is known of the result.
  Written& result() const { return workspace_->written[node_->index]; }

  int input_count() const { return config().inputs_size(); }
  const InputConfig& link(int index) const { return config().inputs(index); }
  const Written& written(int index) const { return workspace_->read(*node_->inputs.at(index)); }
  std::int64_t width(int index) const { return node_->inputs.at(index)->size(); }
  int depth(int index) const { return workspace_->types[node_->inputs.at(index)->index].depth; }

  /// Many of Paddle's layers took no notice of sub-sequences. After this, `input` gives a nested
  /// input as one sequence. A result with a row for each row of the input is divided again.
  void ignore_sub_sequences() { ignores_sub_sequences_ = true; }
  bool divides_again() const;
  /// `value` with the sub-sequences that were ignored, if the layer's result is to have them.
  Expression divided_again(const Expression& value) const;

  Expression input(int index) const;
  /// `none` if there is no such input.
  Expression optional_input(int index) const;
  /// Inputs [0, count).
  Expression inputs(int count) const;
  Expression input_as(int index, const Shape& shape) const;
  /// The input for `get_output`, and the like.
  Expression input_with_secondary_outputs(int index) const;

  /// [channels, height, width] as the input's own layer has them, or empty.
  Shape extents_of(int index) const;
  /// The input with those extents, if it has any.
  Expression image(int index) const;
  /// The extents of input 0 for a layer whose config expects these. Paddle's engine went by the
  /// input's own, where the two differ in size.
  Shape extents(const Shape& expected) const;

  /// The `param_attr` of an input's parameter.
  Expression weight(int index, const Layout& layout) const;
  /// The same for inputs [0, count), each with an [in, out] matrix or an [out, in] table.
  Expression matrices(int count, std::int64_t out) const;
  Expression tables(int count, std::int64_t out) const;

  /// Gives a part of the layer a statement of its own, and returns its variable.
  std::string define(std::string_view suffix, const Expression& value) const;

 private:
  const Node* node_;
  Workspace* workspace_;
  bool ignores_sub_sequences_ = false;
};

/// netc's word for an `active_type`.
std::string activation(std::string_view type);

/// Throws unless the value of the config's field is at least 1.
std::int64_t positive(std::int64_t value, std::string_view field);

Shape extents_in(const ImageConfig& image);

/// The whole call for a layer: its type's translation, with all that Paddle did afterwards.
Expression translate(const Node& node, Workspace& workspace);

}  // namespace netc::paddle
