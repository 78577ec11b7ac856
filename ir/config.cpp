#include "ir/config.h"

#include <ranges>
#include <variant>

#include "ir/messages.h"
#include "ir/overloaded.h"

namespace netc::ir {
namespace {

using Attributes = google::protobuf::RepeatedPtrField<proto::NamedAttribute>;

void store_arguments(const Call& call, Attributes& attributes) {
  attributes.Clear();
  for (const auto& [name, value] : call.arguments) {
    if (!std::holds_alternative<std::monostate>(value)) {
      proto::NamedAttribute& attribute = *attributes.Add();
      attribute.set_name(name);
      *attribute.mutable_value() = to_proto(value);
    }
  }
}

Call load_call(std::string_view type, const Attributes& attributes) {
  Call call{.type = std::string(type), .arguments = {}};
  for (const proto::NamedAttribute& attribute : attributes) {
    call.arguments.emplace_back(attribute.name(), from_proto(attribute.value()));
  }
  return call;
}

}  // namespace

proto::ValueType to_proto(const Type& type) {
  proto::ValueType stored;
  stored.set_element(static_cast<proto::ValueType::Element>(type.element));
  stored.mutable_shape()->Assign(type.shape.begin(), type.shape.end());
  stored.set_level(static_cast<proto::ValueType::Level>(type.level));
  stored.set_range(type.range);
  stored.set_per_batch(type.per_batch);
  return stored;
}

Type from_proto(const proto::ValueType& type) {
  if (!proto::ValueType::Element_IsValid(type.element()) ||
      !proto::ValueType::Level_IsValid(type.level())) {
    fail("the model has a type of value that this version of netc does not know");
  }
  return {.element = static_cast<Element>(type.element()),
          .shape = Shape(type.shape().begin(), type.shape().end()),
          .level = static_cast<Level>(type.level()),
          .range = type.range(),
          .per_batch = type.per_batch()};
}

proto::Reference to_proto(const Layer& layer) {
  proto::Reference reference;
  reference.set_layer(layer.id());
  reference.set_output(layer.output());
  return reference;
}

Layer from_proto(const proto::Reference& reference) {
  return {{}, reference.layer(), reference.output()};
}

proto::Attribute to_proto(const Argument& argument) {
  proto::Attribute stored;
  std::visit(Overloaded{
                 [](std::monostate) {},
                 [&](bool flag) { stored.set_flag(flag); },
                 [&](std::int64_t integer) { stored.set_integer(integer); },
                 [&](double number) { stored.set_number(number); },
                 [&](const std::string& text) { stored.set_text(text); },
                 [&](const Layer& layer) { *stored.mutable_layer() = to_proto(layer); },
                 [](const LayerFunction&) { throw InternalError("a function cannot be stored"); },
                 [&](const ArgumentList& items) {
                   proto::Attribute::List& list = *stored.mutable_list();
                   for (const Argument& item : items) {
                     *list.add_items() = to_proto(item);
                   }
                 },
                 [&](const Call& call) {
                   stored.mutable_call()->set_type(call.type);
                   store_arguments(call, *stored.mutable_call()->mutable_attributes());
                 },
             },
             argument);
  return stored;
}

Argument from_proto(const proto::Attribute& attribute) {
  switch (attribute.value_case()) {
    case proto::Attribute::kFlag:
      return attribute.flag();
    case proto::Attribute::kInteger:
      return attribute.integer();
    case proto::Attribute::kNumber:
      return attribute.number();
    case proto::Attribute::kText:
      return attribute.text();
    case proto::Attribute::kLayer:
      return from_proto(attribute.layer());
    case proto::Attribute::kList:
      return attribute.list().items() |
             std::views::transform([](const proto::Attribute& item) { return from_proto(item); }) |
             std::ranges::to<ArgumentList>();
    case proto::Attribute::kCall:
      return load_call(attribute.call().type(), attribute.call().attributes());
    case proto::Attribute::VALUE_NOT_SET:
      break;
  }
  return {};
}

Call call_of(const proto::Layer& layer) {
  return load_call(layer.type(), layer.attributes());
}

void store_call(const Call& call, proto::Layer& layer) {
  layer.set_type(call.type);
  store_arguments(call, *layer.mutable_attributes());
}

std::vector<Location> trail_of(const proto::Layer& layer) {
  std::vector<Location> trail;
  for (const proto::Span& span : layer.spans()) {
    trail.emplace_back(span.file(), span.line(), span.column(), "");
  }
  return trail;
}

std::string output_name(const proto::Layer& layer, std::uint32_t output) {
  const proto::Output& stored = layer.outputs(static_cast<int>(output));
  if (!stored.name().empty()) {
    return stored.name();
  }
  if (!stored.role().empty()) {
    return ir::format("{}.{}", layer.name(), stored.role());
  }
  return output == 0 ? layer.name() : ir::format("{}.{}", layer.name(), output);
}

LayerIndex::LayerIndex(const proto::ModelConfig& config) {
  for (const proto::Layer& layer : config.layers()) {
    add(layer, nullptr);
  }
}

void LayerIndex::add(const proto::Layer& layer, const proto::Layer* group) {
  for (const proto::Layer& inner : layer.step().layers()) {
    add(inner, &layer);
  }
  if (layer.id() == 0 || !by_id_.try_emplace(layer.id(), &layer, group).second) {
    fail("the model is damaged: layer '{}' has no id of its own", layer.name());
  }
  layers_.push_back(&layer);
  by_name_[layer.name()] = Layer({}, layer.id(), 0);
  for (std::uint32_t output = 0; std::cmp_less(output, layer.outputs_size()); ++output) {
    by_name_[output_name(layer, output)] = Layer({}, layer.id(), output);
  }
}

const LayerIndex::Entry& LayerIndex::entry(std::uint32_t id) const {
  const auto found = by_id_.find(id);
  if (found == by_id_.end()) {
    fail("the model is damaged: it has no layer number {}", id);
  }
  return found->second;
}

const proto::Layer& LayerIndex::layer(std::uint32_t id) const {
  return *entry(id).layer;
}

const proto::Layer* LayerIndex::group_of(std::uint32_t id) const {
  return entry(id).group;
}

Type LayerIndex::type(const proto::Reference& reference) const {
  const proto::Layer& source = layer(reference.layer());
  if (std::cmp_greater_equal(reference.output(), source.outputs_size())) {
    fail("the model is damaged: layer '{}' has no output {}", source.name(), reference.output());
  }
  return from_proto(source.outputs(static_cast<int>(reference.output())).type());
}

std::optional<Layer> LayerIndex::find(std::string_view name) const {
  const auto found = by_name_.find(std::string(name));
  return found == by_name_.end() ? std::nullopt : std::optional(found->second);
}

Layer LayerIndex::named(std::string_view name) const {
  if (const std::optional<Layer> found = find(name)) {
    return *found;
  }
  auto names = by_name_ | std::views::keys | std::ranges::to<std::vector>();
  std::ranges::sort(names);
  fail("the model has no layer named '{}'{}", name, suggestion(name, names));
}

}  // namespace netc::ir
