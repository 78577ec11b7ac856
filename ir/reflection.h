// Turns an options struct into a signature, into a `Call`, and back.
#pragma once

#include <boost/pfr.hpp>

#include <algorithm>
#include <concepts>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "ir/registry.h"
#include "netc/call.h"

namespace netc::ir {

template <class Options>
Call to_call(std::string type, const Options& options);
template <class Options>
Options from_call(const Call& call);

/// How a field's C++ type is declared, written as an `Argument`, and read from a checked one.
template <class T>
struct Codec;

template <FieldKind Kind, bool IsRequired = false>
struct CodecOfKind {
  static void declare(FieldDefinition& field) {
    field.kind = Kind;
    field.required = IsRequired;
  }
};

template <class T, FieldKind Kind>
struct PlainCodec : CodecOfKind<Kind> {
  static Argument write(const T& value) { return value; }
  static T read(const Argument& argument) { return std::get<T>(argument); }
};

template <>
struct Codec<bool> : PlainCodec<bool, FieldKind::boolean> {};
template <>
struct Codec<std::int64_t> : PlainCodec<std::int64_t, FieldKind::integer> {};
template <>
struct Codec<double> : PlainCodec<double, FieldKind::number> {};
template <>
struct Codec<std::string> : PlainCodec<std::string, FieldKind::text> {};

template <>
struct Codec<Layer> : CodecOfKind<FieldKind::layer, true> {
  static Argument write(const Layer& layer) { return layer ? Argument(layer) : Argument(); }
  static Layer read(const Argument& argument) { return std::get<Layer>(argument); }
};

template <>
struct Codec<Operand> : CodecOfKind<FieldKind::operand, true> {
  static Argument write(const Operand& operand) {
    return operand.number ? Argument(*operand.number) : Codec<Layer>::write(operand.layer);
  }
  static Operand read(const Argument& argument) {
    const auto* number = std::get_if<double>(&argument);
    return number != nullptr ? Operand(*number) : Operand(std::get<Layer>(argument));
  }
};

template <>
struct Codec<BuiltinActivation> : CodecOfKind<FieldKind::builtin_activation> {
  static Argument write(const BuiltinActivation& act) { return act.name; }
  static BuiltinActivation read(const Argument& argument) {
    return BuiltinActivation(std::get<std::string>(argument));
  }
};

template <>
struct Codec<Activation> : CodecOfKind<FieldKind::activation> {
  static Argument write(const Activation& act) {
    return act.function ? Argument(act.function) : Argument(act.builtin.name);
  }
  static Activation read(const Argument& argument) {
    return Codec<BuiltinActivation>::read(argument);
  }
};

template <>
struct Codec<ParamAttr> : CodecOfKind<FieldKind::param_attr> {
  static Argument write(const ParamAttr& attr) { return to_call("param_attr", attr); }
  static ParamAttr read(const Argument& argument) {
    return from_call<ParamAttr>(std::get<Call>(argument));
  }
};

template <>
struct Codec<BiasAttr> : CodecOfKind<FieldKind::bias_attr> {
  static Argument write(const BiasAttr& bias) {
    const bool plain = !bias.attr || boost::pfr::eq_fields(*bias.attr, ParamAttr{});
    return plain ? Argument(bias.attr.has_value()) : Codec<ParamAttr>::write(*bias.attr);
  }
  static BiasAttr read(const Argument& argument) {
    const auto* wanted = std::get_if<bool>(&argument);
    return wanted != nullptr ? BiasAttr(*wanted) : BiasAttr(Codec<ParamAttr>::read(argument));
  }
};

template <>
struct Codec<Projection> : CodecOfKind<FieldKind::projection, true> {
  static Argument write(const Projection& projection) { return projection.call; }
  static Projection read(const Argument& argument) { return {std::get<Call>(argument)}; }
};

template <>
struct Codec<Part> : CodecOfKind<FieldKind::part, true> {
  static Argument write(const Part& part) {
    const auto* layer = std::get_if<Layer>(&part);
    return layer != nullptr ? Codec<Layer>::write(*layer) : std::get<Projection>(part).call;
  }
  static Part read(const Argument& argument) {
    const auto* layer = std::get_if<Layer>(&argument);
    return layer != nullptr ? Part(*layer) : Part(Codec<Projection>::read(argument));
  }
};

template <>
struct Codec<BeamInput> : CodecOfKind<FieldKind::beam_input, true> {
  static Argument write(const BeamInput& beam) { return to_call("beam_input", beam); }
  static BeamInput read(const Argument& argument) {
    return from_call<BeamInput>(std::get<Call>(argument));
  }
};

template <>
struct Codec<Interval> : CodecOfKind<FieldKind::interval, true> {
  static Argument write(const Interval& range) { return ArgumentList{range.begin, range.end}; }
  static Interval read(const Argument& argument) {
    const auto& ends = std::get<ArgumentList>(argument);
    return {.begin = std::get<std::int64_t>(ends[0]), .end = std::get<std::int64_t>(ends[1])};
  }
};

/// An enum is a word. `words_of(Enum)`, found beside the enum, lists the words in order.
template <class Enum>
  requires std::is_enum_v<Enum>
struct Codec<Enum> {
  static void declare(FieldDefinition& field) {
    constexpr auto words = words_of(Enum{});
    field.kind = FieldKind::word;
    field.choices.assign(words.begin(), words.end());
  }
  static Argument write(Enum value) {
    return std::string(words_of(value).at(std::to_underlying(value)));
  }
  static Enum read(const Argument& argument) {
    constexpr auto words = words_of(Enum{});
    return static_cast<Enum>(std::ranges::find(words, std::get<std::string>(argument)) -
                             words.begin());
  }
};

template <class T>
struct Codec<std::optional<T>> {
  static void declare(FieldDefinition& field) {
    Codec<T>::declare(field);
    field.required = false;
  }
  static Argument write(const std::optional<T>& value) {
    return value ? Codec<T>::write(*value) : Argument();
  }
  static std::optional<T> read(const Argument& argument) { return Codec<T>::read(argument); }
};

template <class T>
struct Codec<Required<T>> {
  static void declare(FieldDefinition& field) {
    Codec<T>::declare(field);
    field.required = true;
  }
  static Argument write(const Required<T>& given) {
    return Codec<std::optional<T>>::write(given.value);
  }
  static Required<T> read(const Argument& argument) { return Codec<T>::read(argument); }
};

template <class T>
struct Codec<OneOrMore<T>> {
  static void declare(FieldDefinition& field) {
    Codec<T>::declare(field);
    field.list = true;
  }
  static Argument write(const OneOrMore<T>& items) {
    ArgumentList list;
    std::ranges::transform(items, std::back_inserter(list), Codec<T>::write);
    return list.empty() ? Argument() : Argument(std::move(list));
  }
  static OneOrMore<T> read(const Argument& argument) {
    OneOrMore<T> items;
    std::ranges::transform(std::get<ArgumentList>(argument), std::back_inserter(items),
                           Codec<T>::read);
    return items;
  }
};

template <>
struct Codec<Parts> : Codec<OneOrMore<Part>> {
  static Parts read(const Argument& argument) {
    return std::vector<Part>(Codec<OneOrMore<Part>>::read(argument));
  }
};

/// Calls `visit(name, field, codec)` for each field of `options`.
template <class Options, class Visit>
void for_each_option(Options& options, const Visit& visit) {
  boost::pfr::for_each_field(options, [&]<class T>(T& field, size_t index) {
    constexpr auto names = boost::pfr::names_as_array<std::remove_const_t<Options>>();
    visit(names.at(index), field, Codec<std::remove_const_t<T>>{});
  });
}

template <class Options>
std::vector<FieldDefinition> fields_of() {
  std::vector<FieldDefinition> fields;
  const Options defaults{};
  for_each_option(defaults, [&](std::string_view name, const auto& value, auto codec) {
    fields.push_back({.name = std::string(name), .default_value = codec.write(value)});
    codec.declare(fields.back());
  });
  return fields;
}

/// Fields that are not set are left out.
template <class Options>
Call to_call(std::string type, const Options& options) {
  Call call{.type = std::move(type), .arguments = {}};
  for_each_option(options, [&](std::string_view name, const auto& value, auto codec) {
    if (Argument argument = codec.write(value); !std::holds_alternative<std::monostate>(argument)) {
      call.arguments.emplace_back(std::string(name), std::move(argument));
    }
  });
  return call;
}

/// `call` must have passed `check_call`.
template <class Options>
Options from_call(const Call& call) {
  Options options{};
  for_each_option(options, [&](std::string_view name, auto& value, auto codec) {
    const Argument* argument = call.find(name);
    if (argument != nullptr && !std::holds_alternative<std::monostate>(*argument)) {
      value = codec.read(*argument);
    }
  });
  return options;
}

}  // namespace netc::ir
