// Products and distances of the rows of two layers.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "netc/layers/activations.h"

namespace netc {

struct DotProd {
  Layer input1{};
  Layer input2{};
  std::optional<std::string> name{};
};
Layer dot_prod(const DotProd& options, Caller where = Caller::current());

Layer out_prod(const DotProd& options, Caller where = Caller::current());

struct LinearComb {
  Layer weights{};
  Layer vectors{};
  std::optional<std::int64_t> size{};
  std::optional<std::string> name{};
};
Layer linear_comb(const LinearComb& options, Caller where = Caller::current());
Layer convex_comb(const LinearComb& options, Caller where = Caller::current());

struct CosSim {
  Layer a{};
  Layer b{};
  double scale = 1;
  std::int64_t size = 1;  ///< The number of vectors in a row of b.
  std::optional<std::string> name{};
};
Layer cos_sim(const CosSim& options, Caller where = Caller::current());

struct L2Distance {
  Layer x{};
  Layer y{};
  std::optional<std::string> name{};
};
Layer l2_distance(const L2Distance& options, Caller where = Caller::current());

struct TwoInputs {
  Layer a{};
  Layer b{};
  std::optional<std::string> name{};
};
Layer conv_shift(const TwoInputs& options, Caller where = Caller::current());

struct Matmul {
  Layer a{};
  Layer b{};
  bool transpose_b = false;  ///< Swaps b's last two axes first.
  std::optional<std::string> name{};
};
Layer matmul(const Matmul& options, Caller where = Caller::current());

}  // namespace netc
