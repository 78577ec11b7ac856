#include "backends/cpu/kernels/row_code.h"

#include <algorithm>
#include <map>
#include <optional>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include "backends/cpu/kernels/row_instruction.h"

namespace netc::backends::cpu {
namespace {

using ir::Node;
using ir::Value;

bool is_view(const Node& node) {
  return ir::is_any<ir::Slice, ir::Reshape>(node.op);
}

bool is_shared_scalar(const Value* value) {
  return value->is_shared() && value->type.size() == 1;
}

bool is_sum(const Node* node) {
  return node->as<ir::Binary>() != nullptr && node->as<ir::Binary>()->kind == ir::BinaryKind::add;
}

// The width of all values, if the task is element-wise and repeats no row; otherwise 1.
std::int64_t uniform_width(const ir::Task& task) {
  const Type& type = task.nodes.front()->result()->type;
  const auto fits = [&](const Value* value) {
    return value->type.size() == type.size() && value->type.level == type.level;
  };
  const bool uniform = std::ranges::all_of(task.nodes, [&](const Node* node) {
    return ir::is_any<ir::Unary, ir::Binary, ir::Reshape>(node->op) && fits(node->result()) &&
           std::ranges::all_of(node->operands,
                               [&](const Value* x) { return fits(x) || is_shared_scalar(x); });
  });
  return uniform ? type.size() : 1;
}

class RowCompiler {
 public:
  explicit RowCompiler(const ir::Task& task)
      : task_(&task),
        code_{.instructions = {}, .rows_per_row = uniform_width(task)},
        selector_(code_.rows_per_row > 1) {
    for (const Value* input : task.inputs) {
      const bool repeated = code_.rows_per_row > 1 ? is_shared_scalar(input) : input->is_shared();
      places_[input] = new_area(repeated ? 0 : width_of(input));
    }
    for (const Value* output : task.outputs) {
      destinations_[output] = new_area(width_of(output));
    }
  }

  RowCode compile() && {
    spread_destinations();
    fuse_terms();
    find_last_readers();
    for (const Node* node : task_->nodes | std::views::filter([&](const Node* each) {
                              return !absorbed_.contains(each);
                            })) {
      if (is_view(*node)) {
        add_view(*node);
      } else {
        add_computation(*node);
      }
      free_registers_after(*node);
    }
    lay_out_registers();
    return std::move(code_);
  }

 private:
  std::int64_t width_of(const Value* value) const { return selector_.width_of(value); }

  Place new_area(std::int64_t stride) { return {.area = areas_++, .offset = 0, .stride = stride}; }

  // Before any code is made, only the inputs have places.
  bool is_free_to_place(const Value* value) const {
    return !places_.contains(value) && !destinations_.contains(value);
  }

  // What an output only reshapes or joins is computed right where it belongs.
  void spread_destinations() {
    for (const Node* node : task_->nodes | std::views::reverse) {
      if (!ir::is_any<ir::Reshape, ir::Concat>(node->op) ||
          !destinations_.contains(node->result())) {
        continue;
      }
      Place place = destinations_.at(node->result());
      for (const Value* part : node->operands) {
        if (is_free_to_place(part)) {
          destinations_[part] = place;
        }
        place.offset += width_of(part);
      }
    }
  }

  // A product or a gathered row that only one sum reads is never stored.
  void fuse_terms() {
    std::unordered_map<const Value*, int> reads;
    for (const Node* node : task_->nodes) {
      std::ranges::for_each(node->operands, [&](const Value* operand) { ++reads[operand]; });
    }
    for (const Node* sum : task_->nodes | std::views::filter(is_sum)) {
      for (const Value* term : sum->operands | std::views::reverse) {
        if (fused_.contains(sum) || !is_free_to_place(term) || reads[term] > 1) {
          continue;
        }
        if (std::optional<Selection> both = selector_.select_together(*sum, term)) {
          fused_.emplace(sum, *std::move(both));
          absorbed_.insert(term->node);
        }
      }
    }
  }

  const ir::Values& reads_of(const Node& node) const {
    const auto found = fused_.find(&node);
    return found != fused_.end() ? found->second.operands : node.operands;
  }

  // A view keeps alive the register that it looks into.
  void find_last_readers() {
    for (const Node* node : task_->nodes) {
      for (const Value* operand : reads_of(*node)) {
        last_readers_[storage_of(operand)] = node;
      }
      if (is_view(*node)) {
        storage_[node->result()] = storage_of(node->operands[0]);
      }
    }
  }

  const Value* storage_of(const Value* value) const {
    const auto found = storage_.find(value);
    return found == storage_.end() ? value : found->second;
  }

  // Until `lay_out_registers`, a register's area is a number past those of the real areas.
  Place new_register(std::int64_t width) {
    if (const auto reusable = free_registers_.find(width); reusable != free_registers_.end()) {
      return free_registers_.extract(reusable).mapped();
    }
    register_widths_.push_back(width);
    return {.area = areas_ + register_widths_.size() - 1, .offset = 0, .stride = width};
  }

  void free_registers_after(const Node& node) {
    for (const Value* operand : reads_of(node)) {
      const Value* storage = storage_of(operand);
      const Place& place = places_.at(storage);
      if (last_readers_[storage] == &node && place.area >= areas_) {
        free_registers_.emplace(place.stride, place);
        last_readers_[storage] = nullptr;
      }
    }
  }

  // A tile's registers should stay in the first-level cache.
  void lay_out_registers() {
    constexpr std::int64_t floats_in_cache = 4096;
    constexpr std::int64_t line = 16;
    const std::int64_t widest =
        std::ranges::max(code_.instructions | std::views::transform([](const Instruction& each) {
                           return each.width * each.parts;
                         }));
    const std::int64_t row_floats = std::ranges::fold_left(register_widths_, widest, std::plus{});
    code_.tile_rows = std::max<std::int64_t>(floats_in_cache / row_floats, 1);
    code_.tile_rows -= code_.tile_rows > line ? code_.tile_rows % line : 0;
    std::vector<std::int64_t> starts;
    for (const std::int64_t width : register_widths_) {
      starts.push_back(code_.register_floats);
      code_.register_floats += ((width * code_.tile_rows) + line - 1) / line * line;
    }
    const auto resolve = [&](Place& place) {
      if (place.area >= areas_) {
        place.offset += starts[place.area - areas_];
        place.area = 0;
      }
    };
    for (Instruction& instruction : code_.instructions) {
      resolve(instruction.out);
      std::ranges::for_each(instruction.in, resolve);
    }
  }

  void add_view(const Node& node) {
    Value* result = node.result();
    Place place = places_.at(node.operands[0]);
    if (const auto* slice = node.as<ir::Slice>()) {
      place.offset += slice->begin * (result->type.size() / result->type.shape[0]);
    }
    places_[result] = place;
    if (const auto destination = destinations_.find(result); destination != destinations_.end()) {
      move(result, destination->second);
      places_[result] = destination->second;
    }
  }

  void move(Value* value, const Place& target) {
    const Place& place = places_.at(value);
    if (place.area != target.area || place.offset != target.offset) {
      add(selector_.copy(value), target);
    }
  }

  void add_computation(const Node& node) {
    const auto destination = destinations_.find(node.result());
    Place target = destination != destinations_.end() ? destination->second
                                                      : new_register(width_of(node.result()));
    places_[node.result()] = target;
    if (node.as<ir::Concat>() != nullptr) {
      for (Value* part : node.operands) {
        move(part, target);
        target.offset += width_of(part);
      }
      return;
    }
    const auto fused = fused_.find(&node);
    add(fused != fused_.end() ? fused->second : selector_.select(node), target);
  }

  void add(const Selection& selection, const Place& target) {
    Instruction instruction = selection.instruction;
    const auto locate = [](Place& place, const Place& found) {
      place = {.area = found.area,
               .offset = found.offset,
               .stride = found.stride,
               .part_stride = place.part_stride};
    };
    locate(instruction.out, target);
    instruction.flat = selection.single && target.stride == instruction.width;
    for (size_t index = 0; index < selection.operands.size(); ++index) {
      Place& place = instruction.in.at(index);
      locate(place, places_.at(selection.operands[index]));
      instruction.flat =
          instruction.flat && place.stride == (selection.single->at(index) ? 0 : instruction.width);
    }
    if (selection.reads_table) {
      instruction.in[0].stride = 0;
    }
    code_.instructions.push_back(instruction);
    const std::int64_t cycles = (instruction.flat ? 0 : 10) + (instruction.width / 4) + 1;
    code_.cycles_per_row += cycles * instruction.parts * instruction.count;
  }

  const ir::Task* task_;
  RowCode code_;
  Selector selector_;
  size_t areas_ = 1;
  std::unordered_map<const Value*, Place> places_;
  std::unordered_map<const Value*, Place> destinations_;
  std::unordered_map<const Node*, Selection> fused_;
  std::unordered_set<const Node*> absorbed_;
  std::unordered_map<const Value*, const Value*> storage_;
  std::unordered_map<const Value*, const Node*> last_readers_;
  std::vector<std::int64_t> register_widths_;
  std::multimap<std::int64_t, Place> free_registers_;
};

}  // namespace

RowCode compile_rows(const ir::Task& task) {
  return RowCompiler(task).compile();
}

}  // namespace netc::backends::cpu
