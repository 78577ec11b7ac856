#include "stdlib/layers/common.h"

#include <cmath>

#include "ir/messages.h"

namespace netc::layers {

using ir::Value;

void check_one_level(const ir::Emitter& e, std::span<const Layer> inputs,
                     std::string_view argument) {
  const Layer* first = nullptr;
  for (const Layer& input : inputs) {
    const Level level = e.value(input)->type.level;
    if (level == Level::shared) {
      continue;
    }
    if (first == nullptr) {
      first = &input;
    } else if (level != e.value(*first)->type.level) {
      ir::fail_at(argument,
                  "the inputs of {} must have one sequence level, but {} and {}; use expand or "
                  "pooling to match them",
                  e.type(), e.describe(*first), e.describe(input));
    }
  }
}

Value* add_bias(const ir::Emitter& e, Value* x, const BiasAttr& bias) {
  Value* shift = e.bias({x->type.size()}, bias);
  return shift == nullptr ? x : e.ops().plus(x, e.ops().reshape(shift, x->type.shape));
}

Value* project(const ir::Emitter& e, Value* x, std::int64_t size,
               const std::optional<ParamAttr>& attr, Value* bias) {
  Value* weight = e.weight({size, x->type.size()}, attr);
  return e.ops().matmul(e.ops().flatten(x), weight, bias);
}

Value* look_up(const ir::Emitter& e, Value* ids, std::int64_t size,
               const std::optional<ParamAttr>& attr) {
  return e.ops().gather(e.weight({ids->type.range, size}, attr), ids);
}

ir::Values affine_parameters(const ir::Emitter& e, const Shape& shape,
                             const std::optional<ParamAttr>& attr, const BiasAttr& bias) {
  Value* scale = e.parameter("weight", shape, {.mean = 1}, attr);
  Value* shift = e.bias(shape, bias);
  return {scale, shift != nullptr ? shift : e.ops().literal(0, shape)};
}

float checked_epsilon(const ir::Emitter& e, double epsilon) {
  if (epsilon < 0 || epsilon > 1) {
    ir::fail_at("epsilon", "'epsilon' of {} must be from 0 to 1, but is {}", e.type(), epsilon);
  }
  return static_cast<float>(epsilon);
}

}  // namespace netc::layers
