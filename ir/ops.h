// The ops: all that passes and back ends know of a network.
//
// An op is a struct of attributes with a name, and an `infer` overload in infer.cpp. A value is a
// list of rows, and axes are those of one row. A shared value counts as a single row, which a
// row-wise op applies to all rows of its other operands.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "netc/tensor.h"
#include "netc/type.h"

namespace netc::ir {

// ---- Sources, which have no operands

struct Input {
  static constexpr std::string_view name = "input";
  std::string layer;
  Type type;
};

struct Parameter {
  static constexpr std::string_view name = "parameter";
  std::string parameter;
  Shape shape;
};

/// A shared value whose elements are all `value`.
struct Literal {
  static constexpr std::string_view name = "literal";
  float value = 0;
  Shape shape{1};
};

/// What folding made of the parameters in `origin`. `data` is empty in a graph without weights.
struct Constant {
  static constexpr std::string_view name = "constant";
  std::string origin;
  Shape shape;
  Tensor data;
};

// ---- Row-wise ops: a row of the result depends on the same row of each operand. They can be
// fused.

enum class UnaryKind : std::uint8_t { abs, exp, log, sqrt, relu, sigmoid, tanh, softplus };
constexpr std::array<std::string_view, 8> words_of(UnaryKind /*tag*/) {
  return {"abs", "exp", "log", "sqrt", "relu", "sigmoid", "tanh", "softplus"};
}

struct Unary {
  static constexpr std::string_view name = "unary";
  UnaryKind kind;
};

enum class BinaryKind : std::uint8_t { add, sub, mul, div, min, max };
constexpr std::array<std::string_view, 6> words_of(BinaryKind /*tag*/) {
  return {"add", "sub", "mul", "div", "min", "max"};
}

/// (a, b), of one shape, unless either has a single element.
struct Binary {
  static constexpr std::string_view name = "binary";
  BinaryKind kind;
};

struct ToFloat {
  static constexpr std::string_view name = "to_float";
};

/// An index as an id. One that is not below `range` is an error.
struct ToId {
  static constexpr std::string_view name = "to_id";
  std::int64_t range;
};

struct Reshape {
  static constexpr std::string_view name = "reshape";
  Shape shape;
};

/// [begin, end) of the first axis.
struct Slice {
  static constexpr std::string_view name = "slice";
  std::int64_t begin;
  std::int64_t end;
};

/// Joins its operands along the first axis.
struct Concat {
  static constexpr std::string_view name = "concat";
};

/// (a, b): the sum of a * b over the row.
struct Dot {
  static constexpr std::string_view name = "dot";
};

/// The position of the row's first greatest element, as an id.
struct ArgMax {
  static constexpr std::string_view name = "argmax";
};

/// (x, id): element `id` of the row.
struct Pick {
  static constexpr std::string_view name = "pick";
};

struct Softmax {
  static constexpr std::string_view name = "softmax";
  bool log = false;
};

/// (x, scale, shift), over the whole row.
struct LayerNorm {
  static constexpr std::string_view name = "layer_norm";
  float epsilon;
};

/// (table, index): row `index` of the table, or item `index` along the first axis of a shared one.
/// It is row-wise in `index` alone. With a `fill`, the index -1 gives a row of that value.
struct Gather {
  static constexpr std::string_view name = "gather";
  std::optional<float> fill{};
};

// ---- Other ops that treat each row alone

/// (x, weight [out, in], optional bias [out]): x weight^T + bias, along the last axis of x.
struct Matmul {
  static constexpr std::string_view name = "matmul";
};

/// Axis i of the result is axis `axes[i]` of the operand.
struct Transpose {
  static constexpr std::string_view name = "transpose";
  Shape axes;
};

/// Repeats axes of extent 1, and adds leading ones, as NumPy does.
struct Broadcast {
  static constexpr std::string_view name = "broadcast";
  Shape shape;
};

/// (x, filter [out, in / groups, h, w], optional bias [out], optional addend of the result's type).
/// Pairs are (y, x). `relu` applies last. Images are [C, H, W], or [H, W, C] with `channels_last`.
struct Conv {
  static constexpr std::string_view name = "conv";
  Shape stride;
  Shape padding;
  Shape dilation;
  std::int64_t groups = 1;
  bool channels_last = false;
  bool relu = false;
};

enum class PoolKind : std::uint8_t { max, mean, mean_with_padding };
constexpr std::array<std::string_view, 3> words_of(PoolKind /*tag*/) {
  return {"max", "mean", "mean_with_padding"};
}

/// Windows are clipped to the image, and one that lies outside it gives 0.
struct Pool {
  static constexpr std::string_view name = "pool";
  PoolKind kind;
  Shape window;
  Shape stride;
  Shape padding;
  bool ceil_mode = false;
  bool channels_last = false;
};

/// (x, scale, shift, mean, variance), with one statistic for each item of the first axis.
struct BatchNorm {
  static constexpr std::string_view name = "batch_norm";
  float epsilon;
};

// ---- Row indices for `gather`. These read only how their operands' rows are laid out.

/// One id, or with a `range` of 0 one index, for every row.
struct RepeatId {
  static constexpr std::string_view name = "repeat_id";
  std::int64_t id = 0;
  std::int64_t range = 0;
};

/// (x, optional source): for each row of x, the sample or sub-sequence that it belongs to, as the
/// row of a value of `level`. `source`, a sequence, must have one row for each sub-sequence.
struct Owners {
  static constexpr std::string_view name = "owners";
  Level level;
};

/// The first or last row of each sample or sub-sequence, or -1 where it is empty.
struct Ends {
  static constexpr std::string_view name = "ends";
  Level level;
  bool last;
};

/// For each row, the row `offset` further on in the same innermost sequence, or -1. With
/// `padding_before`, it is instead -1 inside the sequence, and outside it a row of a padding table
/// that has so many rows for the positions before the start, and then rows for those past the end.
struct Neighbours {
  static constexpr std::string_view name = "neighbours";
  std::int64_t offset;
  std::optional<std::int64_t> padding_before{};
};

/// The rows of a sequence, as sub-sequences of `stride` rows. The short one is first or last.
struct Windows {
  static constexpr std::string_view name = "windows";
  std::int64_t stride;
  bool short_first;
};

/// (x, samples): the rows of those samples of x, laid out as they are in x.
struct SampleRows {
  static constexpr std::string_view name = "sample_rows";
};

// ---- Ops across the rows of a sequence. An empty sequence reduces to zeros.

enum class Reduction : std::uint8_t { max, sum, mean, sum_over_sqrt };
constexpr std::array<std::string_view, 4> words_of(Reduction /*tag*/) {
  return {"max", "sum", "mean", "sum_over_sqrt"};
}

/// Reduces each sample or sub-sequence to a row of a value of `level`.
struct SegmentReduce {
  static constexpr std::string_view name = "segment_reduce";
  Reduction kind;
  Level level;
};

/// Over each innermost sequence of single floats.
struct SegmentSoftmax {
  static constexpr std::string_view name = "segment_softmax";
  bool log = false;
};

/// (table, index, weights): the sum of weights * gather(table, index) over each innermost sequence.
struct WeightedSum {
  static constexpr std::string_view name = "weighted_sum";
};

// ---- The loop

struct Search {
  std::int64_t vocabulary;
  std::int64_t bos_id;
  std::int64_t eos_id;
  std::int64_t beam_size;
  std::int64_t max_length;
  std::optional<std::int64_t> results;  ///< The beam size if not given.
};

/// The most that a search's beam size times its maximum length may be.
inline constexpr std::int64_t max_search_steps = std::int64_t{1} << 24;

/// Throws unless the search's settings make sense together.
void check(const Search& search);

/// Runs a body once per element of `sequences` sequences, or searches with it. See scan.h.
struct Scan {
  static constexpr std::string_view name = "scan";
  std::int64_t sequences = 0;
  bool reverse = false;
  std::optional<Search> search{};
};

// A loop that multiplies a weighted sum of a table's rows by a weight can multiply the table
// instead, once. Which is less work depends on the lengths, so these two ops settle it at run time.

/// (table, weight, the sequence that the loop steps through unless it is a search): the table times
/// weight^T where that pays, and otherwise a value without rows.
struct Premultiply {
  static constexpr std::string_view name = "premultiply";
  std::optional<Search> search{};
};

/// (table, index, weights, weight, premultiplied): weighted_sum(table, index, weights) weight^T.
struct ProjectedSum {
  static constexpr std::string_view name = "projected_sum";
};

using Op = std::variant<Input, Parameter, Literal, Constant, Unary, Binary, ToFloat, ToId, Reshape,
                        Slice, Concat, Dot, ArgMax, Pick, Softmax, LayerNorm, Gather, Matmul,
                        Transpose, Broadcast, Conv, Pool, BatchNorm, RepeatId, Owners, Ends,
                        Neighbours, Windows, SampleRows, SegmentReduce, SegmentSoftmax, WeightedSum,
                        Scan, Premultiply, ProjectedSum>;

template <class... Kinds>
bool is_any(const Op& op) {
  return (std::holds_alternative<Kinds>(op) || ...);
}

inline bool is_source(const Op& op) {
  return is_any<Input, Parameter, Literal, Constant>(op);
}

inline bool is_row_wise(const Op& op) {
  return is_any<Unary, Binary, ToFloat, ToId, Reshape, Slice, Concat, Dot, ArgMax, Pick, Softmax,
                LayerNorm, Gather>(op);
}

/// Whether the op maps rows to rows, so that it commutes with `gather`.
inline bool maps_rows(const Op& op) {
  return is_row_wise(op) || is_any<Matmul, Transpose, Broadcast, Conv, Pool, BatchNorm>(op);
}

/// Whether the op reads that operand as a table, by index, and not row by row.
inline bool is_table(const Op& op, size_t operand) {
  return (operand == 0 && is_any<Gather, WeightedSum, ProjectedSum>(op)) ||
         (operand == 4 && is_any<ProjectedSum>(op));
}

/// Whether the op reads only the layout of that operand, and none of its elements.
inline bool is_layout_only(const Op& op, size_t operand) {
  if (const auto* scan = std::get_if<Scan>(&op)) {
    return operand <= static_cast<size_t>(scan->sequences);
  }
  return is_any<RepeatId, Owners, Ends, Neighbours, Windows>(op) ||
         (operand == 2 && is_any<Premultiply>(op)) || (operand == 0 && is_any<SampleRows>(op));
}

/// The type of the result of any op but `Scan`. Throws `Error` if the operands do not fit.
Type infer(const Op& op, const std::vector<Type>& operands);

}  // namespace netc::ir
