#include "backends/cpu/simd/row_functions.h"

#include <cmath>
#include <cstring>
#include <utility>

// NOLINTBEGIN(*-macro-usage, *-suspicious-include, *-header-include-cycle)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/row_functions.cpp"
#include <hwy/foreach_target.h>
// NOLINTEND(*-macro-usage, *-suspicious-include, *-header-include-cycle)

#include <hwy/highway.h>

#include "backends/cpu/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace netc::backends::cpu::HWY_NAMESPACE {
namespace {

constexpr Floats floats;
constexpr hn::RebindToSigned<Floats> ids;
constexpr auto lanes = static_cast<std::int64_t>(hn::MaxLanes(floats));

// A row's elements from `at` on: a whole vector, or the last `count` of them.
struct Whole {
  std::int64_t at;

  HWY_INLINE Vector load(const float* row) const { return hn::LoadU(floats, row + at); }
  HWY_INLINE void store(Vector value, float* row) const { hn::StoreU(value, floats, row + at); }
  static HWY_INLINE Vector or_else(Vector value, Vector /*rest*/) { return value; }
};

struct Tail {
  std::int64_t at;
  size_t count;

  HWY_INLINE Vector load(const float* row) const { return hn::LoadN(floats, row + at, count); }
  HWY_INLINE void store(Vector value, float* row) const {
    hn::StoreN(value, floats, row + at, count);
  }
  /// `value`, with `rest` in the lanes past the row's end.
  HWY_INLINE Vector or_else(Vector value, Vector rest) const {
    return hn::IfThenElse(hn::FirstN(floats, count), value, rest);
  }
};

template <class Visit>
HWY_INLINE void for_each_vector(std::int64_t begin, std::int64_t end, const Visit& visit) {
  std::int64_t at = begin;
#pragma GCC unroll 2
  for (; at + lanes <= end; at += lanes) {
    visit(Whole{at});
  }
  if (at < end) {
    visit(Tail{.at = at, .count = static_cast<size_t>(end - at)});
  }
}

// Combines `term(part)` over a row, in four chains to hide the latency.
template <class Term, class Combine>
HWY_INLINE Vector fold(std::int64_t width, Vector neutral, const Term& term,
                       const Combine& combine) {
  Vector a = neutral;
  Vector b = neutral;
  Vector c = neutral;
  Vector d = neutral;
  std::int64_t at = 0;
  for (; at + (4 * lanes) <= width; at += 4 * lanes) {
    a = combine(a, term(Whole{at}));
    b = combine(b, term(Whole{at + lanes}));
    c = combine(c, term(Whole{at + (2 * lanes)}));
    d = combine(d, term(Whole{at + (3 * lanes)}));
  }
  for_each_vector(at, width,
                  [&](auto part) HWY_ATTR { a = combine(a, part.or_else(term(part), neutral)); });
  return combine(combine(a, b), combine(c, d));
}

template <class Term>
HWY_INLINE float sum_of(std::int64_t width, const Term& term) {
  const auto add = [](Vector a, Vector b) HWY_ATTR { return hn::Add(a, b); };
  return hn::ReduceSum(floats, fold(width, splat(0), term, add));
}

HWY_INLINE float max_of(const float* x, std::int64_t width) {
  const auto load = [x](auto part) HWY_ATTR { return part.load(x); };
  const auto max = [](Vector a, Vector b) HWY_ATTR { return hn::Max(a, b); };
  return hn::ReduceMax(floats, fold(width, splat(-infinity), load, max));
}

void copy(const RowArgs& given) {
  const RowArgs args = given;  // A local copy, which the stores cannot alias.
  for (std::int64_t row = 0; row < args.rows; ++row) {
    const float* x = args.in[0].row(row);
    float* out = args.out.row(row);
    for_each_vector(0, args.width, [=](auto part) HWY_ATTR { part.store(part.load(x), out); });
  }
}

void fill(const RowArgs& given) {
  const RowArgs args = given;
  for (std::int64_t row = 0; row < args.rows; ++row) {
    const Vector value = splat(*args.in[0].row(row));
    float* out = args.out.row(row);
    for_each_vector(0, args.width, [=](auto part) HWY_ATTR { part.store(value, out); });
  }
}

template <class Function>
HWY_INLINE void map_rows(const RowArgs& given, const Function& function) {
  const RowArgs args = given;
  for (std::int64_t row = 0; row < args.rows; ++row) {
    const float* x = args.in[0].row(row);
    float* out = args.out.row(row);
    for_each_vector(0, args.width,
                    [=](auto part) HWY_ATTR { part.store(function(part.load(x)), out); });
  }
}

template <ir::UnaryKind Kind>
void unary(const RowArgs& args) {
  map_rows(args, [](Vector x) HWY_ATTR { return apply<Kind>(x); });
}

void id_to_float(const RowArgs& args) {
  map_rows(args, [](Vector x) HWY_ATTR { return hn::ConvertTo(floats, hn::BitCast(ids, x)); });
}

void float_to_id(const RowArgs& args) {
  map_rows(args, [](Vector x) HWY_ATTR { return hn::BitCast(floats, hn::ConvertTo(ids, x)); });
}

template <bool SingleB, bool SingleC>
void multiply_add(const RowArgs& given) {
  const RowArgs args = given;
  for (std::int64_t row = 0; row < args.rows; ++row) {
    const float* a = args.in[0].row(row);
    const float* b = args.in[1].row(row);
    const float* c = args.in[2].row(row);
    float* out = args.out.row(row);
    const Vector factor = splat(*b);
    const Vector addend = splat(*c);
    for_each_vector(0, args.width, [=](auto part) HWY_ATTR {
      part.store(hn::MulAdd(part.load(a), SingleB ? factor : part.load(b),
                            SingleC ? addend : part.load(c)),
                 out);
    });
  }
}

template <ir::BinaryKind Kind, Scalar Side>
void binary(const RowArgs& given) {
  const RowArgs args = given;
  for (std::int64_t row = 0; row < args.rows; ++row) {
    const float* a = args.in[0].row(row);
    const float* b = args.in[1].row(row);
    float* out = args.out.row(row);
    const Vector scalar = splat(Side == Scalar::left ? *a : *b);
    for_each_vector(0, args.width, [=](auto part) HWY_ATTR {
      const Vector left = Side == Scalar::left ? scalar : part.load(a);
      const Vector right = Side == Scalar::right ? scalar : part.load(b);
      part.store(apply<Kind>(left, right), out);
    });
  }
}

template <ir::BinaryKind Kind>
HWY_INLINE float reduce_row(const float* x, std::int64_t width) {
  const auto load = [x](auto part) HWY_ATTR { return part.load(x); };
  if constexpr (Kind == ir::BinaryKind::add) {
    return sum_of(width, load);
  }
  const auto combine = [](Vector a, Vector b) HWY_ATTR { return apply<Kind>(a, b); };
  const Vector best = fold(width, splat(*x), load, combine);
  if (!hn::AllFalse(floats, hn::IsNaN(best))) {
    return NAN;
  }
  return Kind == ir::BinaryKind::max ? hn::ReduceMax(floats, best) : hn::ReduceMin(floats, best);
}

template <ir::BinaryKind Kind>
void reduce(const RowArgs& given) {
  const RowArgs args = given;
  for (std::int64_t row = 0; row < args.rows; ++row) {
    const float* x = args.in[0].row(row);
    float* out = args.out.row(row);
    if (args.width == 1) {
      *out = reduce_row<Kind>(x, args.count);
    } else if (args.count == 1) {
      copy({.out = {out}, .in = {{{x}}}, .width = args.width});
    }
    for (std::int64_t run = 1; args.width > 1 && run < args.count; ++run) {
      const float* so_far = run == 1 ? x : out;
      const float* next = x + (run * args.width);
      for_each_vector(0, args.width, [=](auto part) HWY_ATTR {
        part.store(apply<Kind>(part.load(so_far), part.load(next)), out);
      });
    }
  }
}

void log_sum_exp_of_rows(const RowArgs& given) {
  const RowArgs args = given;
  for (std::int64_t row = 0; row < args.rows; ++row) {
    for_each_vector(0, args.width, [=](auto part) HWY_ATTR {
      const auto load = [=](size_t operand)
                            HWY_ATTR { return part.load(args.in[operand].row(row)); };
      part.store(log_sum_exp(load(0), load(1), load(2)), args.out.row(row));
    });
  }
}

void dot(const RowArgs& args) {
  for (std::int64_t row = 0; row < args.rows; ++row) {
    const float* a = args.in[0].row(row);
    const float* b = args.in[1].row(row);
    *args.out.row(row) =
        sum_of(args.width, [=](auto part) HWY_ATTR { return hn::Mul(part.load(a), part.load(b)); });
  }
}

// A short row's steps would each wait for the one before, so each step is done for many rows.
void softmax_of_short_rows(const RowArgs& args) {
  constexpr std::int64_t block = 32;
  std::array<float, block> scalars{};
  for (std::int64_t first = 0; first < args.rows; first += block) {
    const std::int64_t rows = std::min(block, args.rows - first);
    const Strided<float> out{args.out.row(first), args.width};
    const Strided<const float> x{args.in[0].row(first), args.in[0].stride};
    const Strided<const float> powers{out.data, args.width};
    const Strided<const float> each{scalars.data(), 1};
    for (std::int64_t row = 0; row < rows; ++row) {
      scalars[row] = max_of(x.row(row), args.width);
    }
    binary<ir::BinaryKind::sub, Scalar::right>(
        {.out = out, .in = {x, each}, .rows = rows, .width = args.width});
    map_rows({.out = out, .in = {powers}, .width = rows * args.width},
             [](Vector v) HWY_ATTR { return bounded_exp(v); });
    for (std::int64_t row = 0; row < rows; ++row) {
      scalars[row] = 1 / reduce_row<ir::BinaryKind::add>(powers.row(row), args.width);
    }
    binary<ir::BinaryKind::mul, Scalar::right>(
        {.out = out, .in = {powers, each}, .rows = rows, .width = args.width});
  }
}

template <bool Log>
void softmax(const RowArgs& given) {
  const RowArgs args = given;
  if (!Log && args.rows > 1 && args.width <= 4 * lanes && args.out.stride == args.width) {
    softmax_of_short_rows(args);
    return;
  }
  for (std::int64_t row = 0; row < args.rows; ++row) {
    const float* x = args.in[0].row(row);
    float* out = args.out.row(row);
    const Vector max = splat(max_of(x, args.width));
    const float sum = sum_of(args.width, [=](auto part) HWY_ATTR {
      const Vector power = bounded_exp(hn::Sub(part.load(x), max));
      if constexpr (!Log) {
        part.store(power, out);
      }
      return power;
    });
    const Vector total = splat(Log ? std::log(sum) : 1 / sum);
    for_each_vector(0, args.width, [=](auto part) HWY_ATTR {
      part.store(Log ? hn::Sub(hn::Sub(part.load(x), max), total) : hn::Mul(part.load(out), total),
                 out);
    });
  }
}

// The variance is taken around the mean, which stays accurate where the mean is large.
void layer_norm(const RowArgs& given) {
  const RowArgs args = given;
  const auto count = static_cast<float>(args.width);
  const float* scale = args.in[1].data;
  const float* shift = args.in[2].data;
  for (std::int64_t row = 0; row < args.rows; ++row) {
    const float* x = args.in[0].row(row);
    float* out = args.out.row(row);
    const Vector mean =
        splat(sum_of(args.width, [=](auto part) HWY_ATTR { return part.load(x); }) / count);
    const float squares = sum_of(args.width, [=](auto part) HWY_ATTR {
      const Vector centred = hn::Sub(part.load(x), mean);
      return hn::Mul(centred, centred);
    });
    const Vector factor = splat(1 / std::sqrt((squares / count) + args.scalar));
    for_each_vector(0, args.width, [=](auto part) HWY_ATTR {
      const Vector normal = hn::Mul(hn::Sub(part.load(x), mean), factor);
      part.store(hn::MulAdd(normal, part.load(scale), part.load(shift)), out);
    });
  }
}

HWY_INLINE void transpose_4x4(const float* from, std::int64_t from_stride, float* to,
                              std::int64_t to_stride) {
  constexpr hn::FixedTag<float, 4> four;
  const auto load = [&](int row) HWY_ATTR { return hn::LoadU(four, from + (row * from_stride)); };
  const auto low_even = hn::InterleaveLower(four, load(0), load(2));
  const auto low_odd = hn::InterleaveLower(four, load(1), load(3));
  const auto high_even = hn::InterleaveUpper(four, load(0), load(2));
  const auto high_odd = hn::InterleaveUpper(four, load(1), load(3));
  hn::StoreU(hn::InterleaveLower(four, low_even, low_odd), four, to);
  hn::StoreU(hn::InterleaveUpper(four, low_even, low_odd), four, to + to_stride);
  hn::StoreU(hn::InterleaveLower(four, high_even, high_odd), four, to + (2 * to_stride));
  hn::StoreU(hn::InterleaveUpper(four, high_even, high_odd), four, to + (3 * to_stride));
}

// A band of rows at a time, so that each cache line of the result is written whole.
void transpose(const Transposition& given) {
  constexpr std::int64_t band = 16;
  const auto [from, from_stride, to, to_stride, rows, columns] = given;
  const std::int64_t whole_rows = rows - (rows % 4);
  const std::int64_t whole_columns = columns - (columns % 4);
  for (std::int64_t top = 0; top < whole_rows; top += band) {
    for (std::int64_t column = 0; column < whole_columns; column += 4) {
      for (std::int64_t row = top; row < std::min(top + band, whole_rows); row += 4) {
        transpose_4x4(from + (row * from_stride) + column, from_stride,
                      to + (column * to_stride) + row, to_stride);
      }
    }
  }
  for (std::int64_t row = 0; row < rows; ++row) {
    for (std::int64_t column = row < whole_rows ? whole_columns : 0; column < columns; ++column) {
      to[(column * to_stride) + row] = from[(row * from_stride) + column];
    }
  }
}

template <bool MaxPlus>
HWY_INLINE Vector accumulate(Vector weight, Vector element, Vector so_far) {
  return MaxPlus ? hn::Max(hn::Add(weight, element), so_far) : hn::MulAdd(weight, element, so_far);
}

template <bool MaxPlus, class... Parts>
HWY_INLINE void weighted_columns(const WeightedRows& rows, Parts... parts) {
  [&]<size_t... I>(std::index_sequence<I...>) HWY_ATTR {
    // NOLINTNEXTLINE(*-avoid-c-arrays)
    Vector sums[] = {(static_cast<void>(I), splat(MaxPlus ? -infinity : 0))...};
    for (std::int64_t term = 0; term < rows.count; ++term) {
      const float* row =
          rows.table + ((rows.index != nullptr ? rows.index[term] : term) * rows.width);
      const Vector weight = splat(rows.weights != nullptr ? rows.weights[term] : 1);
      ((sums[I] = accumulate<MaxPlus>(weight, parts.load(row), sums[I])), ...);
    }
    (parts.store(sums[I], rows.out), ...);
  }(std::index_sequence_for<Parts...>{});
}

template <bool MaxPlus>
void weighted_sum(const WeightedRows& given) {
  const WeightedRows rows = given;
  std::int64_t at = 0;
  for (; at + (4 * lanes) <= rows.width; at += 4 * lanes) {
    weighted_columns<MaxPlus>(rows, Whole{at}, Whole{at + lanes}, Whole{at + (2 * lanes)},
                              Whole{at + (3 * lanes)});
  }
  for_each_vector(at, rows.width,
                  [&](auto part) HWY_ATTR { weighted_columns<MaxPlus>(rows, part); });
}

template <class Test>
HWY_INLINE std::int64_t find(const float* values, std::int64_t begin, std::int64_t end,
                             const Test& test) {
  for (std::int64_t at = begin; at < end; at += lanes) {
    const Tail tail{.at = at, .count = static_cast<size_t>(end - at)};
    const auto passed = test(at + lanes <= end ? Whole{at}.load(values) : tail.load(values));
    if (!hn::AllFalse(floats, passed)) {
      return std::min(end, at + static_cast<std::int64_t>(hn::FindKnownFirstTrue(floats, passed)));
    }
  }
  return end;
}

std::int64_t find_above(const float* values, std::int64_t begin, std::int64_t end, float base,
                        float threshold) {
  return find(values, begin, end, [=](Vector part) HWY_ATTR {
    return hn::Not(hn::Le(hn::Add(splat(base), part), splat(threshold)));
  });
}

void argmax(const RowArgs& args) {
  for (std::int64_t row = 0; row < args.rows; ++row) {
    const float* x = args.in[0].row(row);
    const float max = reduce_row<ir::BinaryKind::max>(x, args.width);
    const auto is_max = [max](Vector values) HWY_ATTR {
      return hn::Or(hn::Eq(values, splat(max)), hn::IsNaN(values));
    };
    const auto id = static_cast<std::int32_t>(find(x, 0, args.width, is_max));
    std::memcpy(args.out.row(row), &id, sizeof(id));
  }
}

RowFunction find_reduction(ir::BinaryKind kind) {
  if (kind == ir::BinaryKind::add) {
    return reduce<ir::BinaryKind::add>;
  }
  return kind == ir::BinaryKind::min ? reduce<ir::BinaryKind::min> : reduce<ir::BinaryKind::max>;
}

RowFunction find_multiply_add(bool single_b, bool single_c) {
  if (single_b) {
    return single_c ? multiply_add<true, true> : multiply_add<true, false>;
  }
  return single_c ? multiply_add<false, true> : multiply_add<false, false>;
}

RowFunction find_unary(ir::UnaryKind kind) {
  constexpr auto functions = []<size_t... I>(std::index_sequence<I...>) {
    return std::array{&unary<static_cast<ir::UnaryKind>(I)>...};
  }(std::make_index_sequence<words_of(ir::UnaryKind{}).size()>{});
  return functions.at(std::to_underlying(kind));
}

RowFunction find_binary(ir::BinaryKind kind, Scalar side) {
  constexpr auto functions = []<size_t... I>(std::index_sequence<I...>) {
    return std::array{&binary<static_cast<ir::BinaryKind>(I / 3), static_cast<Scalar>(I % 3)>...};
  }(std::make_index_sequence<3 * words_of(ir::BinaryKind{}).size()>{});
  return functions.at((3UZ * std::to_underlying(kind)) + std::to_underlying(side));
}

const RowFunctions* target_row_functions() {
  static constexpr RowFunctions functions{.unary = find_unary,
                                          .binary = find_binary,
                                          .reduce = find_reduction,
                                          .multiply_add = find_multiply_add,
                                          .id_to_float = id_to_float,
                                          .float_to_id = float_to_id,
                                          .copy = copy,
                                          .fill = fill,
                                          .argmax = argmax,
                                          .log_sum_exp = log_sum_exp_of_rows,
                                          .dot = dot,
                                          .softmax = softmax<false>,
                                          .log_softmax = softmax<true>,
                                          .layer_norm = layer_norm,
                                          .transpose = transpose,
                                          .weighted_sum = weighted_sum<false>,
                                          .max_plus = weighted_sum<true>,
                                          .find_above = find_above};
  return &functions;
}

}  // namespace
}  // namespace netc::backends::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace netc::backends::cpu {

HWY_EXPORT(target_row_functions);

const RowFunctions& row_functions() {
  return *HWY_DYNAMIC_DISPATCH(target_row_functions)();
}

}  // namespace netc::backends::cpu
#endif
