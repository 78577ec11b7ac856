// What the runtime asks of a device.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/plan.h"
#include "netc/tensor.h"

namespace netc::backends {

/// Tensors by parameter name, each of its parameter's shape.
using Weights = std::map<std::string, Tensor, std::less<>>;

/// Seconds by layer. A fused program counts towards its last layer.
using Profile = std::map<std::string, double>;

struct CallOptions {
  /// The most threads to use, or 0 for all cores. A call gets fewer while other calls hold them.
  int threads = 0;
  /// These replace the settings of every search in the program.
  std::optional<std::int64_t> beam_size{};
  std::optional<std::int64_t> max_length{};
  std::optional<std::int64_t> results{};
  /// Random draws depend on this, and on a sample's place in the batch.
  std::uint64_t seed = 0;
  /// If set, the call's time is added to it.
  Profile* profile = nullptr;
};

/// A prepared plan. It never changes, and any number of threads may run it at once.
class Program {
 public:
  virtual ~Program() = default;

  /// `inputs` follow `Plan::inputs()`. The caller has checked that each has `samples` samples, and
  /// its type's element, row size, depth and range. Results have the shape [rows, row shape...],
  /// except that a shared one has no axis of rows.
  virtual std::vector<Tensor> run(std::span<const Tensor> inputs, std::int64_t samples,
                                  const CallOptions& options) const = 0;
};

class Backend {
 public:
  virtual ~Backend() = default;

  /// The program keeps what it needs of the plan and the weights.
  virtual std::unique_ptr<Program> prepare(const ir::Plan& plan, const Weights& weights) const = 0;
};

/// The back end of a device such as "cpu". Throws if this build has none for it.
const Backend& backend_for(std::string_view device);

}  // namespace netc::backends
