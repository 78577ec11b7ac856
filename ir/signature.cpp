#include "ir/signature.h"

#include <utility>

namespace netc::ir {
namespace {

// Stands placeholders in for a layer's inputs and parameters.
class Probe final : public StoredLayerContext {
 public:
  Probe(const LayerLookup& lookup, Builder& ops, LayerSignature& signature)
      : StoredLayerContext(lookup), ops_(&ops), signature_(&signature) {}

  Value* value_of(const Layer& layer) override {
    const Type type = from_proto(stored(layer).outputs(static_cast<int>(layer.output())).type());
    return ops_->add(Input{.layer = "", .type = type});
  }

  Value* parameter(const ParameterRequest& request) override {
    signature_->parameters.push_back(request);
    return ops_->add(Parameter{.parameter = request.role, .shape = request.shape});
  }

 private:
  Builder* ops_;
  LayerSignature* signature_;
};

}  // namespace

LayerSignature signature_of(const Call& call, const LayerLookup& lookup) {
  Builder ops;
  LayerSignature signature;
  Probe probe(lookup, ops, signature);
  for (const auto& [value, role] : Emitter::emit(call, ops, probe)) {
    proto::Output& output = signature.outputs.emplace_back();
    *output.mutable_type() = to_proto(value->type);
    output.set_role(role);
  }
  return signature;
}

proto::Initializer to_proto(const Initializer& initializer) {
  proto::Initializer stored;
  stored.set_distribution(initializer.uniform ? proto::Initializer::UNIFORM
                                              : proto::Initializer::NORMAL);
  stored.set_mean(initializer.mean);
  stored.set_spread(initializer.spread);
  return stored;
}

std::string StoredLayerContext::name_of(const Layer& layer) const {
  return output_name(stored(layer), layer.output());
}

std::vector<std::string> StoredLayerContext::output_roles(const Layer& layer) const {
  std::vector<std::string> roles;
  for (const proto::Output& output : stored(layer).outputs()) {
    roles.push_back(output.role());
  }
  return roles;
}

}  // namespace netc::ir
