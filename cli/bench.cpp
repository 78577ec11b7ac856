#include <algorithm>
#include <functional>
#include <iostream>
#include <print>
#include <ranges>

#include "cli/commands.h"
#include "cli/samples.h"
#include "cli/table.h"
#include "ir/messages.h"
#include "netc/timing.h"
#include "runtime/formats/json_text.h"

namespace netc::cli {
namespace {

// Milliseconds and a layer, the slowest first.
using Profile = std::vector<std::pair<double, std::string>>;

void print_json(const Timing& timing, std::int64_t samples, const Profile& profile) {
  std::print(
      std::cout,
      R"({{"median_ms": {:.6f}, "min_ms": {:.6f}, "p90_ms": {:.6f}, "calls": {}, "samples": {})",
      timing.median_ms, timing.min_ms, timing.p90_ms, timing.calls, samples);
  if (!profile.empty()) {
    std::print(std::cout, R"(, "profile_ms": {{{}}})",
               ir::join(profile | std::views::transform([](const auto& entry) {
                          return ir::format("{}: {:.6f}", runtime::json_string(entry.second),
                                            entry.first);
                        })));
  }
  std::cout << "}\n";
}

void print_text(const Timing& timing, std::int64_t samples, const Profile& profile) {
  std::println(std::cout, "median {:.4f} ms, min {:.4f} ms, p90 {:.4f} ms ({} calls, batch of {})",
               timing.median_ms, timing.min_ms, timing.p90_ms, timing.calls, samples);
  const double total = std::ranges::fold_left(profile | std::views::keys, 0.0, std::plus{});
  Table table;
  for (const auto& [time, layer] : profile) {
    table.push_back({ir::format("{:10.4f} ms", time),
                     ir::format("{:5.1f}%", total > 0 ? 100 * time / total : 0), layer});
  }
  print_table(table);
}

}  // namespace

void bench_command(const BenchCommand& options) {
  const Predictor predictor = load_predictor(options.model);
  const auto [inputs, reader] =
      read_batch(options.input, predictor.signature(options.outputs).inputs);
  const RunOptions run = run_options(options.outputs, reader.get());
  const std::chrono::duration<double> duration(options.seconds);
  const Timing timing = time_calls(predictor, inputs, run, duration);
  Profile profile;
  if (options.profile) {
    for (const auto& [layer, time] : profile_calls(predictor, inputs, run, duration)) {
      profile.emplace_back(time, layer);
    }
    std::ranges::sort(profile, std::greater{});
  }
  const std::int64_t samples = inputs.empty() ? 1 : inputs.begin()->second.samples();
  (options.json ? print_json : print_text)(timing, samples, profile);
}

}  // namespace netc::cli
