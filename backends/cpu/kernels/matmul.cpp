#include <algorithm>
#include <memory>
#include <optional>

#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/kernels/loop.h"
#include "backends/cpu/kernels/weighted_sum.h"
#include "backends/cpu/packed_matrix.h"

namespace netc::backends::cpu {
namespace {

// A matmul's weight: packed once if it is constant, and otherwise at each use.
class Weight {
 public:
  Weight(const Site& site, size_t operand)
      : packed_(site.prepare.packed(site.operand(operand))),
        port_(packed_ ? Port{} : site.input(operand)),
        shape_(site.operand(operand)->type.shape),
        scratch_(site.prepare.new_scratch()) {}

  std::int64_t outputs() const { return shape_[0]; }
  std::int64_t inputs() const { return shape_[1]; }

  void multiply(Frame& frame, Product product) const {
    auto& scratch = frame.scratch<Scratch>(scratch_);
    if (!packed_) {
      scratch.matrix.pack(frame[port_].floats(), shape_);
    }
    product.backwards = scratch.backwards;
    scratch.backwards = !scratch.backwards;
    (packed_ ? *packed_ : scratch.matrix).multiply(product, frame.team);
  }

 private:
  struct Scratch {
    PackedMatrix matrix;
    bool backwards = false;
  };

  std::shared_ptr<const PackedMatrix> packed_;
  Port port_;
  Shape shape_;
  size_t scratch_;
};

// Compares multiply-adds, for a table of which `reads` sums, over all lanes and steps, are taken.
bool premultiplying_pays(const Layout& table, double reads, const Weight& weight) {
  const auto rows = static_cast<double>(table.rows);
  const auto inputs = static_cast<double>(weight.inputs());
  const auto outputs = static_cast<double>(weight.outputs());
  const double terms = reads * rows / static_cast<double>(table.outer->count());
  return (rows * inputs * outputs) + (terms * outputs) <=
         (terms * inputs) + (reads * inputs * outputs);
}

// A search is expected to give about as many ids as it attends to rows.
double expected_reads(const ir::Search& search, const Layout& table) {
  const std::int64_t steps = std::min(table.rows, table.outer->count() * search.max_length);
  return static_cast<double>(steps) * static_cast<double>(search.beam_size);
}

}  // namespace

Kernel make_kernel(const ir::Matmul& /*op*/, const Site& site) {
  const auto bias = site.operand_count() > 2 ? std::optional(site.input(2)) : std::nullopt;
  return [x = site.input(0), weight = Weight(site, 1), bias, out = site.output()](Frame& frame) {
    const View& input = frame[x];
    weight.multiply(frame, {.x = input.floats(),
                            .bias = bias ? frame[*bias].floats() : nullptr,
                            .out = frame.allocate(out, input),
                            .rows = input.rows * (x.width / weight.inputs())});
  };
}

Kernel make_kernel(const ir::Premultiply& op, const Site& site) {
  const Port stepped = op.search ? Port{} : site.input(2);
  return [op, x = site.input(0), weight = Weight(site, 1), stepped,
          out = site.output()](Frame& frame) {
    const View& table = frame[x];
    const double reads = op.search
                             ? expected_reads(with_overrides(*op.search, frame.options), table)
                             : frame[stepped].outer->offsets.back();
    if (table.rows == 0 || !premultiplying_pays(table, reads, weight)) {
      frame.allocate(out, {.rows = 0});
      return;
    }
    weight.multiply(frame, {.x = table.floats(),
                            .bias = nullptr,
                            .out = frame.allocate(out, table),
                            .rows = table.rows});
  };
}

Kernel make_kernel(const ir::ProjectedSum& /*op*/, const Site& site) {
  return [sum = WeightedSum(site), table = site.input(0), weight = Weight(site, 3),
          product = site.input(4), out = site.output(),
          scratch = site.prepare.new_scratch()](Frame& frame) {
    const Layout layout = sum.result_layout(frame);
    float* result = frame.allocate(out, layout);
    if (frame[product].rows > 0) {
      sum.run(frame, frame[product].floats(), out.width, result);
      return;
    }
    float* sums = frame.scratch<Buffer>(scratch).reserve(layout.rows * table.width);
    sum.run(frame, frame[table].floats(), table.width, sums);
    weight.multiply(frame, {.x = sums, .bias = nullptr, .out = result, .rows = layout.rows});
  };
}

}  // namespace netc::backends::cpu
