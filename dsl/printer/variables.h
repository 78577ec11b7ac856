// Chooses the variables of a printed network.
#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "ir/config.h"

namespace netc::dsl {

using StoredLayers = google::protobuf::RepeatedPtrField<proto::Layer>;

/// What to write as `name=` to get `name`, inside the call `scope`.
std::string label_under(const std::string& scope, const std::string& name);

/// Whether the layer's call gives a list.
bool is_list(const proto::Layer& layer);

/// The variables of the network's top level, or of one step. None shadows a visible name, and none
/// is the name of another layer there, so that a memory finds the right layer by it.
class Variables {
 public:
  /// `outer` is null at the top level, where `scope` is empty.
  Variables(const StoredLayers& layers, const std::string& scope, const Variables* outer);

  const std::string& scope() const { return scope_; }
  /// One variable, or one for each output if the layer's list is unpacked.
  const std::vector<std::string>& of(const proto::Layer& layer) const {
    return by_layer_.at(layer.id()).names;
  }
  /// An expression for a layer of this step or of one around it.
  std::string expression(const proto::Reference& reference) const;
  /// Whether that expression is a variable that this step assigns.
  bool assigns(const proto::Reference& reference) const;
  /// A new variable that resembles `hint`.
  std::string fresh(const std::string& hint);

 private:
  struct Entry {
    std::vector<std::string> names;
    bool indexed = false;
  };

  std::vector<std::string> labels_of(const proto::Layer& layer) const;
  bool is_free(const std::string& name) const;
  bool can_be_own_variable(const std::string& label) const;
  Entry choose(const proto::Layer& layer);

  std::string scope_;
  const Variables* outer_;
  std::unordered_map<std::string, size_t> label_counts_;
  std::unordered_map<std::string, size_t> last_suffixes_;
  std::unordered_set<std::string> taken_;
  std::unordered_map<std::uint32_t, Entry> by_layer_;
};

}  // namespace netc::dsl
