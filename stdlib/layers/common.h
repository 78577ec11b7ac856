// What several families of layers need.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "ir/emitter.h"

namespace netc::layers {

/// Checks that the layers, apart from shared ones, are all rows, all sequences or all nested.
void check_one_level(const ir::Emitter& e, std::span<const Layer> inputs,
                     std::string_view argument = "input");

/// `x + bias`, if the layer has one.
ir::Value* add_bias(const ir::Emitter& e, ir::Value* x, const BiasAttr& bias);

/// `x weight^T + bias`, with a weight of [size, size of x]. `bias` may be null.
ir::Value* project(const ir::Emitter& e, ir::Value* x, std::int64_t size,
                   const std::optional<ParamAttr>& attr, ir::Value* bias = nullptr);

/// The rows `ids` of a table of [range of ids, size].
ir::Value* look_up(const ir::Emitter& e, ir::Value* ids, std::int64_t size,
                   const std::optional<ParamAttr>& attr);

/// The scale and shift of a normalisation, which start at 1 and 0. Without a bias, the shift is 0.
ir::Values affine_parameters(const ir::Emitter& e, const Shape& shape,
                             const std::optional<ParamAttr>& attr, const BiasAttr& bias);

float checked_epsilon(const ir::Emitter& e, double epsilon);

}  // namespace netc::layers
