// Layers that join and cut sequences. Positions count from 0.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "netc/layers/activations.h"

namespace netc {

struct SeqConcat {
  Layer a{};
  Layer b{};
  Activation act = linear;
  BiasAttr bias_attr = false;
  std::optional<Layer> share{};
  std::optional<std::string> name{};
};
Layer seq_concat(const SeqConcat& options, Caller where = Caller::current());

struct SeqReshape {
  Layer input{};
  Required<std::int64_t> reshape_size{};
  Activation act = linear;
  BiasAttr bias_attr = false;
  std::optional<Layer> share{};
  std::optional<std::string> name{};
};
Layer seq_reshape(const SeqReshape& options, Caller where = Caller::current());

struct Regroup {
  Layer input{};
  std::optional<Layer> like{};
  std::optional<std::string> name{};
};
Layer regroup(const Regroup& options, Caller where = Caller::current());

/// Takes `starts`, `ends` or both: floats, with a row for each innermost sequence, that -1 ends.
struct SeqSlice {
  Layer input{};
  std::optional<Layer> starts{};
  std::optional<Layer> ends{};  ///< Inclusive.
  std::optional<std::string> name{};
};
Layer seq_slice(const SeqSlice& options, Caller where = Caller::current());

struct SubSeq {
  Layer input{};
  Layer offsets{};  ///< For this and the next: an id, or a sequence of one.
  Layer sizes{};
  Activation act = linear;
  BiasAttr bias_attr = false;
  std::optional<Layer> share{};
  std::optional<std::string> name{};
};
Layer sub_seq(const SubSeq& options, Caller where = Caller::current());

struct SubNestedSeq {
  Layer input{};
  Layer selected_indices{};  ///< Floats, that -1 ends.
  std::optional<std::string> name{};
};
Layer sub_nested_seq(const SubNestedSeq& options, Caller where = Caller::current());

}  // namespace netc
