#include "netc/call.h"

#include <algorithm>
#include <utility>

#include "ir/arguments.h"
#include "ir/messages.h"
#include "ir/registry.h"

namespace netc {

std::shared_ptr<LayerSink> Layer::network() const {
  std::shared_ptr<LayerSink> network = network_.lock();
  if (!network) {
    ir::fail("this layer belongs to no network: its Network was destroyed, or it was never set");
  }
  return network;
}

Type Layer::type() const {
  return network()->type_of(*this);
}

std::int64_t Layer::size() const {
  const Type own = type();
  return own.element == Element::f32 ? own.size() : own.range;
}

BuiltinActivation::BuiltinActivation(Function* function) {
  for (const auto& [word, definition] : ir::layer_definitions()) {
    if (function != nullptr && definition.activation == function) {
      name = word;
      return;
    }
  }
  ir::fail("this function is not a built-in activation; pass it inside a lambda");
}

const Argument* Call::find(std::string_view name) const {
  const auto found = std::ranges::find(arguments, name, &NamedArgument::name);
  return found == arguments.end() ? nullptr : &found->value;
}

std::vector<Layer> add_layer(Call call, std::source_location where) {
  const std::vector<Layer> inputs = ir::layers_in(call);
  if (inputs.empty()) {
    const Location place{.file = where.file_name(),
                         .line = static_cast<int>(where.line()),
                         .column = static_cast<int>(where.column()),
                         .source_line = ""};
    throw Error(ir::format("{} needs a layer as its input, but got none", call.type), {place});
  }
  return inputs.front().network()->add(std::move(call), where);
}

}  // namespace netc
