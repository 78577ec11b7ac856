// What makes every network finish compiling, in bounded time, memory and stack.
#pragma once

#include <cstddef>

namespace netc::dsl {

inline constexpr size_t max_file_bytes = size_t{32} << 20U;  ///< A .net file or an asset.
inline constexpr size_t max_imports = 256;
inline constexpr size_t max_nesting = 64;  ///< Of brackets and blocks, and of lists in lists.
inline constexpr size_t max_call_depth = 100;
/// Calls, blocks and expressions together. Each takes a few frames of the C++ stack.
inline constexpr size_t max_evaluation_depth = 1000;
inline constexpr size_t max_steps = 10'000'000;
inline constexpr size_t max_items = 1'000'000;  ///< In a list or map, those nested in it included.
inline constexpr size_t max_string_bytes = 65'536;
inline constexpr size_t max_name_bytes = 1024;
inline constexpr size_t max_layers = 250'000;  ///< Each output of a layer counts.
inline constexpr size_t max_nested_steps = 8;

}  // namespace netc::dsl
