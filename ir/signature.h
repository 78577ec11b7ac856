// Shape inference for layers, which is nothing but the ops' own.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "ir/config.h"
#include "ir/emitter.h"
#include "netc/call.h"

namespace netc::ir {

struct LayerSignature {
  std::vector<proto::Output> outputs;
  std::vector<ParameterRequest> parameters;
};

using LayerLookup = std::function<const proto::Layer&(std::uint32_t id)>;

/// The outputs and parameters of a call of a registered layer. Its `act` must be a word, and it has
/// no `name` or `share`. Throws an `Error` without a trail, often an `ArgumentError`.
LayerSignature signature_of(const Call& call, const LayerLookup& lookup);

proto::Initializer to_proto(const Initializer& initializer);

/// The part of a `LayerContext` that stored layers answer.
class StoredLayerContext : public LayerContext {
 public:
  explicit StoredLayerContext(LayerLookup lookup) : lookup_(std::move(lookup)) {}

  std::string name_of(const Layer& layer) const override;
  std::vector<std::string> output_roles(const Layer& layer) const override;

 protected:
  const proto::Layer& stored(const Layer& layer) const { return lookup_(layer.id()); }

 private:
  LayerLookup lookup_;
};

}  // namespace netc::ir
