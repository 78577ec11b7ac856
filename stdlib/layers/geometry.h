// What the layers on images and volumes share.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "ir/emitter.h"

namespace netc::layers {

/// The number of elements in each of the input's channels.
std::int64_t channel_size(const ir::Emitter& e, const Layer& input, std::int64_t channels);

/// The input as [channels, height, width]. A flat one with `channels` is a square image.
ir::Value* as_image(const ir::Emitter& e, const Layer& input,
                    std::optional<std::int64_t> channels = {}, std::string_view argument = "input");

/// The input, which must be [channels, depth, height, width].
ir::Value* as_volume(const ir::Emitter& e, const Layer& input,
                     std::optional<std::int64_t> channels);

/// The (y, x) pair of an option and its `_y` form.
Shape pair(const ir::Emitter& e, std::int64_t least, const std::string& argument, std::int64_t x,
           std::optional<std::int64_t> y);

/// The (z, y, x) of an option that is one number, or x, y and z.
Shape triple(const ir::Emitter& e, std::int64_t least, const std::string& argument,
             const Shape& given);

void check_groups(std::int64_t groups, std::int64_t channels, std::int64_t filters);

/// The part of `x` that has that shape, from those offsets on.
ir::Value* window_of(ir::Builder& ops, ir::Value* x, const Shape& offsets, const Shape& shape);

}  // namespace netc::layers
