#include "stdlib/layers/geometry.h"

#include <cmath>
#include <numeric>

#include "ir/messages.h"

namespace netc::layers {

using ir::Value;

std::int64_t channel_size(const ir::Emitter& e, const Layer& input, std::int64_t channels) {
  const Type& type = e.value(input)->type;
  const bool flat = type.shape.size() == 1;
  e.at_least(1, channels, "num_channels");
  if (flat ? type.size() % channels != 0 : type.shape.at(0) != channels) {
    ir::fail_at("num_channels", "num_channels is {}, which does not fit the input: {}", channels,
                e.describe(input));
  }
  return type.size() / channels;
}

Value* as_image(const ir::Emitter& e, const Layer& input, std::optional<std::int64_t> channels,
                std::string_view argument) {
  Value* x = e.floats(input, argument);
  const std::int64_t pixels = channels ? channel_size(e, input, *channels) : 0;
  if (x->type.shape.size() == 3) {
    return x;
  }
  const auto width = static_cast<std::int64_t>(std::sqrt(pixels));
  if (!channels || pixels % width != 0) {
    ir::fail_at(argument,
                "{} needs an image, but {}; give its data layer a height and a width, or pass "
                "num_channels for a square image",
                e.type(), e.describe(input));
  }
  return e.ops().reshape(x, {*channels, pixels / width, width});
}

Value* as_volume(const ir::Emitter& e, const Layer& input, std::optional<std::int64_t> channels) {
  Value* x = e.floats(input);
  if (x->type.shape.size() != 4) {
    ir::fail_at("input",
                "{} needs a volume, but {}; give its data layer a depth, a height and a width",
                e.type(), e.describe(input));
  }
  channel_size(e, input, channels.value_or(x->type.shape[0]));
  return x;
}

Shape pair(const ir::Emitter& e, std::int64_t least, const std::string& argument, std::int64_t x,
           std::optional<std::int64_t> y) {
  e.at_least(least, x, argument);
  return {e.at_least(least, y.value_or(x), argument + "_y"), x};
}

Shape triple(const ir::Emitter& e, std::int64_t least, const std::string& argument,
             const Shape& given) {
  if (given.size() != 1 && given.size() != 3) {
    ir::fail_at(argument, "'{}' of {} must be one number, or [x, y, z], but is {}", argument,
                e.type(), to_string(given));
  }
  for (const std::int64_t extent : given) {
    e.at_least(least, extent, argument);
  }
  return given.size() == 1 ? Shape(3, given[0]) : Shape(given.rbegin(), given.rend());
}

void check_groups(std::int64_t groups, std::int64_t channels, std::int64_t filters) {
  if (channels % groups != 0 || filters % groups != 0) {
    ir::fail_at("groups", "groups is {}, but must divide both the {} channels and the {} filters",
                groups, channels, filters);
  }
}

Value* window_of(ir::Builder& ops, Value* x, const Shape& offsets, const Shape& shape) {
  if (shape == x->type.shape) {
    return x;
  }
  const Shape strides = ir::strides_of(x->type.shape);
  const std::int64_t offset =
      std::inner_product(offsets.begin(), offsets.end(), strides.begin(), std::int64_t{0});
  return ops.add(ir::Strided{.shape = shape, .strides = strides, .offset = offset}, {x});
}

}  // namespace netc::layers
