// A call of a layer with its types erased: what the text and the C++ builder have in common.
#pragma once

#include <cstdint>
#include <source_location>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "netc/layer.h"

namespace netc {

struct Argument;
struct NamedArgument;

/// A layer, a projection or a `param_attr`, with its arguments.
struct Call {
  std::string type;
  std::vector<NamedArgument> arguments;

  /// Null if there is no such argument.
  const Argument* find(std::string_view name) const;
};

using ArgumentList = std::vector<Argument>;

/// `std::monostate` is `none`. Words, such as built-in activations, are strings.
struct Argument : std::variant<std::monostate, bool, std::int64_t, double, std::string, Layer,
                               LayerFunction, ArgumentList, Call> {
  using variant::variant;
};

struct NamedArgument {
  std::string name;
  Argument value;
};

/// A term of a `mixed` layer.
struct Projection {
  Call call;
};

// NOLINTBEGIN(*-explicit-constructor)

/// An input of `concat`.
struct Part : std::variant<Layer, Projection> {
  Part(Layer layer) : variant(std::move(layer)) {}
  Part(Projection projection) : variant(std::move(projection)) {}
};

struct Parts : OneOrMore<Part> {
  using OneOrMore::OneOrMore;
  Parts(const Layer& layer) : OneOrMore(Part(layer)) {}
  Parts(const std::vector<Layer>& layers) { assign(layers.begin(), layers.end()); }
};

// NOLINTEND(*-explicit-constructor)

/// The network that layers are added to. Layer functions reach it through their inputs.
class LayerSink {
 public:
  virtual ~LayerSink() = default;

  /// Adds a layer and returns its outputs. `call` may have the arguments `name` and `share`.
  virtual std::vector<Layer> add(Call call, std::source_location where) = 0;
  virtual Type type_of(const Layer& layer) const = 0;
};

/// Adds a layer to the network of its first input.
std::vector<Layer> add_layer(Call call, std::source_location where);

}  // namespace netc
