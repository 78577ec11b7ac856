// Random numbers that are a hash of their place, and so do not depend on threads or on passes.
#include <cstdint>
#include <ranges>

#include "backends/cpu/kernels/kernels.h"

namespace netc::backends::cpu {
namespace {

// One step of the SplitMix64 generator, from a state that has taken `word` in.
std::uint64_t mix(std::uint64_t state, std::int64_t word) {
  state += (static_cast<std::uint64_t>(word) + 1) * 0x9e3779b97f4a7c15;
  state = (state ^ (state >> 30U)) * 0xbf58476d1ce4e5b9;
  state = (state ^ (state >> 27U)) * 0x94d049bb133111eb;
  return state ^ (state >> 31U);
}

float to_unit_interval(std::uint64_t bits) {
  return static_cast<float>(bits >> 40U) * 0x1p-24F;
}

}  // namespace

Kernel make_kernel(const ir::Random& op, const Site& site) {
  return [op, in = site.inputs(), out = site.output()](Frame& frame) {
    const Layout& like = frame[in[0]];
    float* next = frame.allocate(out, like);
    const std::uint64_t stream = mix(mix(frame.options.seed, 0), op.stream);
    const std::int64_t samples = like.outer != nullptr ? like.outer->count() : like.rows;
    for (std::int64_t sample = 0; sample < samples; ++sample) {
      std::uint64_t state = in.size() == 1 ? mix(stream, sample) : stream;
      for (const Port& key : in | std::views::drop(1)) {
        state = mix(state, frame[key].ids()[static_cast<size_t>(sample)]);
      }
      const RowRange rows = like.rows_of(Level::sample, sample);
      for (std::int64_t index = 0; index < (rows.end - rows.begin) * op.count; ++index) {
        *next++ = to_unit_interval(mix(state, index));
      }
    }
  };
}

}  // namespace netc::backends::cpu
