// The formulas of the element-wise ops, on Highway vectors. All pass NaN on, handle infinities, and
// are accurate to a few units in the last place. Highway includes this file once for each target.
#if defined(NETC_BACKENDS_CPU_SIMD_MATH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NETC_BACKENDS_CPU_SIMD_MATH_INL_H
#undef NETC_BACKENDS_CPU_SIMD_MATH_INL_H
#else
#define NETC_BACKENDS_CPU_SIMD_MATH_INL_H
#endif

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

#include <limits>
#include <numbers>

#include "ir/ops/rows.h"

HWY_BEFORE_NAMESPACE();
namespace netc::backends::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;

inline constexpr float infinity = std::numeric_limits<float>::infinity();

HWY_INLINE Vector splat(float value) {
  return hn::Set(Floats(), value);
}

// Unlike Min and Max, these keep a NaN in x on every target.
HWY_INLINE Vector at_most(Vector x, Vector bound) {
  if constexpr (HWY_ARCH_X86) {
    return hn::Min(bound, x);  // x86 gives the second operand if either is NaN.
  }
  return hn::IfThenElse(hn::Gt(x, bound), bound, x);
}

HWY_INLINE Vector at_least(Vector x, Vector bound) {
  if constexpr (HWY_ARCH_X86) {
    return hn::Max(bound, x);
  }
  return hn::IfThenElse(hn::Lt(x, bound), bound, x);
}

// For x in [-88, 88], exp(x) = power * (1 + fraction), where power is 2^n, or 0 for n = -127.
HWY_INLINE void split_exp(Vector x, Vector& power, Vector& fraction) {
  // Adding 1.5 * 2^23 rounds to an integer in the low bits; 127 more makes those an exponent.
  const Vector rounder = splat(0x1.8p23F + 127);
  const Vector shifted = hn::MulAdd(x, splat(std::numbers::log2e_v<float>), rounder);
  const Vector n = hn::Sub(shifted, rounder);
  power = hn::BitCast(Floats(),
                      hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<Floats>(), shifted)));

  // ln 2 in two parts, of which the first times n is exact.
  constexpr float ln2_high = 355.0F / 512;
  constexpr auto ln2_low = static_cast<float>(std::numbers::ln2 - ln2_high);
  const Vector r = hn::NegMulAdd(n, splat(ln2_low), hn::NegMulAdd(n, splat(ln2_high), x));

  // Taylor's series, whose next term is below 2^-27 for |r| <= ln(2) / 2.
  Vector series = hn::MulAdd(r, splat(1.0F / 5040), splat(1.0F / 720));
  series = hn::MulAdd(r, series, splat(1.0F / 120));
  series = hn::MulAdd(r, series, splat(1.0F / 24));
  series = hn::MulAdd(r, series, splat(1.0F / 6));
  series = hn::MulAdd(r, series, splat(1.0F / 2));
  fraction = hn::MulAdd(hn::Mul(r, r), series, r);
}

/// exp(x) for x <= 88.
HWY_INLINE Vector bounded_exp(Vector x) {
  Vector power;
  Vector fraction;
  split_exp(at_least(x, splat(-88)), power, fraction);
  return hn::MulAdd(power, fraction, power);
}

HWY_INLINE Vector exp(Vector x) {
  // exp(x) = e * exp(x - 1) reaches the largest floats, and overflows to infinity beyond them.
  const auto large = hn::Gt(x, splat(88));
  const Vector reduced = hn::IfThenElse(large, hn::Min(hn::Sub(x, splat(1)), splat(88)), x);
  return hn::Mul(bounded_exp(reduced),
                 hn::IfThenElse(large, splat(std::numbers::e_v<float>), splat(1)));
}

HWY_INLINE Vector log(Vector x) {
  const auto ordinary = hn::And(hn::Gt(x, splat(0)), hn::Lt(x, splat(infinity)));
  // The square root has the logarithm's value for infinity, NaN and negative numbers.
  const Vector special = hn::IfThenElse(hn::Eq(x, splat(0)), splat(-infinity), hn::Sqrt(x));
  return hn::IfThenElse(ordinary, hn::Log(Floats(), x), special);
}

HWY_INLINE Vector sigmoid(Vector x) {
  return hn::Div(splat(1), hn::Add(splat(1), bounded_exp(at_most(hn::Neg(x), splat(88)))));
}

// expm1(2x) / (expm1(2x) + 2) keeps its relative accuracy near 0.
HWY_INLINE Vector tanh(Vector x) {
  Vector power;
  Vector fraction;
  split_exp(at_least(at_most(hn::Add(x, x), splat(40)), splat(-40)), power, fraction);
  const Vector expm1 = hn::MulAdd(power, fraction, hn::Sub(power, splat(1)));
  return hn::Div(expm1, hn::Add(expm1, splat(2)));
}

HWY_INLINE Vector softplus(Vector x) {
  return hn::Add(at_least(x, splat(0)), hn::Log1p(Floats(), bounded_exp(hn::Neg(hn::Abs(x)))));
}

// x times the normal distribution function, whose tail is formula 7.1.26 of Abramowitz and Stegun.
HWY_INLINE Vector gelu(Vector x) {
  const Vector z = hn::Min(hn::Mul(hn::Abs(x), splat(std::numbers::sqrt2_v<float> / 2)), splat(10));
  const Vector t = hn::Div(splat(1), hn::MulAdd(z, splat(0.3275911F), splat(1)));
  Vector series = hn::MulAdd(t, splat(1.061405429F / 2), splat(-1.453152027F / 2));
  series = hn::MulAdd(t, series, splat(1.421413741F / 2));
  series = hn::MulAdd(t, series, splat(-0.284496736F / 2));
  series = hn::MulAdd(t, series, splat(0.254829592F / 2));
  const Vector tail = hn::Mul(hn::Mul(t, series), bounded_exp(hn::Neg(hn::Mul(z, z))));
  return hn::NegMulAdd(z, hn::Mul(tail, splat(std::numbers::sqrt2_v<float>)),
                       at_least(x, splat(0)));
}

HWY_INLINE Vector pow(Vector x, Vector y) {
  const Vector magnitude = exp(hn::Mul(y, log(hn::Abs(x))));
  const Vector half = hn::Mul(y, splat(0.5F));
  const Vector whole_power =
      hn::IfThenElse(hn::Eq(hn::Floor(half), half), magnitude, hn::Neg(magnitude));
  const Vector of_negative =
      hn::IfThenElse(hn::Eq(hn::Floor(y), y), whole_power, hn::NaN(Floats()));
  const Vector power = hn::IfThenElse(hn::Lt(x, splat(0)), of_negative, magnitude);
  return hn::IfThenElse(hn::Or(hn::Eq(y, splat(0)), hn::Eq(x, splat(1))), splat(1), power);
}

/// log(exp(a) + exp(b) + exp(c)), of which any may be minus infinity.
HWY_INLINE Vector log_sum_exp(Vector a, Vector b, Vector c) {
  const Vector max =
      hn::Max(hn::Max(a, b), hn::Max(c, splat(std::numeric_limits<float>::lowest())));
  const Vector two = hn::Add(bounded_exp(hn::Sub(a, max)), bounded_exp(hn::Sub(b, max)));
  return hn::Add(max, log(hn::Add(two, bounded_exp(hn::Sub(c, max)))));
}

template <ir::UnaryKind Kind>
HWY_INLINE Vector apply(Vector x) {
  switch (Kind) {
    case ir::UnaryKind::abs:
      return hn::Abs(x);
    case ir::UnaryKind::exp:
      return exp(x);
    case ir::UnaryKind::log:
      return log(x);
    case ir::UnaryKind::sqrt:
      return hn::Sqrt(x);
    case ir::UnaryKind::floor:
      return hn::Floor(x);
    case ir::UnaryKind::relu:
      return at_least(x, splat(0));
    case ir::UnaryKind::sigmoid:
      return sigmoid(x);
    case ir::UnaryKind::tanh:
      return tanh(x);
    case ir::UnaryKind::softplus:
      return softplus(x);
    case ir::UnaryKind::gelu:
      return gelu(x);
  }
}

template <ir::BinaryKind Kind>
HWY_INLINE Vector apply(Vector a, Vector b) {
  switch (Kind) {
    case ir::BinaryKind::add:
      return hn::Add(a, b);
    case ir::BinaryKind::sub:
      return hn::Sub(a, b);
    case ir::BinaryKind::mul:
      return hn::Mul(a, b);
    case ir::BinaryKind::div:
      return hn::Div(a, b);
    case ir::BinaryKind::min:
      return hn::IfThenElse(hn::IsNaN(b), b, at_most(a, b));
    case ir::BinaryKind::max:
      return hn::IfThenElse(hn::IsNaN(b), b, at_least(a, b));
    case ir::BinaryKind::pow:
      return pow(a, b);
    case ir::BinaryKind::less:
      return hn::IfThenElseZero(hn::Lt(a, b), splat(1));
    case ir::BinaryKind::equal:
      return hn::IfThenElseZero(hn::Eq(a, b), splat(1));
    case ir::BinaryKind::leak:
      return hn::IfThenElse(hn::Gt(a, splat(0)), a, hn::Mul(a, b));
  }
}

}  // namespace netc::backends::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
