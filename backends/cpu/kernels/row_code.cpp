#include "backends/cpu/kernels/row_code.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <unordered_map>

#include "backends/cpu/kernels/id_functions.h"
#include "ir/overloaded.h"
#include "netc/error.h"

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

std::int64_t elements_from(const Shape& shape, std::int64_t axis) {
  return element_count(Shape(shape.begin() + axis, shape.end()));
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
  explicit RowCompiler(const ir::Task& task) : task_(&task) {
    code_.rows_per_row = uniform_width(task);
    for (const Value* input : task.inputs) {
      const bool repeated = code_.rows_per_row > 1 ? is_shared_scalar(input) : input->is_shared();
      places_[input] = new_area(repeated ? 0 : width_of(input));
    }
    for (const Value* output : task.outputs) {
      outputs_[output] = new_area(width_of(output));
    }
  }

  RowCode compile() && {
    find_last_readers();
    for (const Node* node : task_->nodes) {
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
  std::int64_t width_of(const Value* value) const {
    return code_.rows_per_row > 1 ? 1 : value->type.size();
  }

  Place new_area(std::int64_t stride) { return {.area = areas_++, .offset = 0, .stride = stride}; }

  // A view keeps alive the register that it looks into.
  void find_last_readers() {
    for (const Node* node : task_->nodes) {
      for (const Value* operand : node->operands) {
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
    for (const Value* operand : node.operands) {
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
    const Value* result = node.result();
    Place place = places_.at(node.operands[0]);
    if (const auto* slice = node.as<ir::Slice>()) {
      place.offset += slice->begin * (result->type.size() / result->type.shape[0]);
    }
    places_[result] = place;
    if (const auto output = outputs_.find(result); output != outputs_.end()) {
      add_copy(result, output->second);
    }
  }

  void add_copy(const Value* value, const Place& target) {
    add({.function = functions_->copy,
         .out = target,
         .in = {places_.at(value)},
         .width = width_of(value)});
  }

  void add_computation(const Node& node) {
    const auto output = outputs_.find(node.result());
    Place target =
        output != outputs_.end() ? output->second : new_register(width_of(node.result()));
    places_[node.result()] = target;
    if (node.as<ir::Concat>() != nullptr) {
      for (const Value* part : node.operands) {
        add_copy(part, target);
        target.offset += width_of(part);
      }
      return;
    }
    Instruction instruction = select(node);
    const auto move_to = [](Place& place, const Place& found) {
      place = {.area = found.area,
               .offset = found.offset,
               .stride = found.stride,
               .part_stride = place.part_stride};
    };
    move_to(instruction.out, target);
    for (const auto& [place, operand] : std::views::zip(instruction.in, node.operands)) {
      move_to(place, places_.at(operand));
    }
    if (node.as<ir::Gather>() != nullptr) {
      instruction.in[0].stride = 0;
    }
    add(instruction);
  }

  Instruction select(const Node& node) const {
    const Value* x = node.operands[0];
    const auto plain = [&](RowFunction function, float scalar = 0) {
      return Instruction{.function = function, .width = width_of(x), .scalar = scalar};
    };
    return std::visit(
        ir::Overloaded{
            [&](const ir::Unary& op) { return unary(op, x); },
            [&](const ir::Binary& op) { return binary(op, node); },
            [&](const ir::Gather& op) { return gather(op, node); },
            [&](const ir::Dot&) { return plain(functions_->dot); },
            [&](const ir::Softmax& op) { return softmax(op, x->type.shape); },
            [&](const ir::Reduce& op) { return reduce(op, x->type.shape); },
            [&](const ir::LayerNorm& op) { return plain(functions_->layer_norm, op.epsilon); },
            [&](const ir::ArgMax&) { return plain(functions_->argmax); },
            [&](const ir::Pick&) {
              return Instruction{
                  .function = pick, .width = width_of(node.result()), .limit = x->type.shape[0]};
            },
            [&](const ir::GatherDot&) {
              return Instruction{.function = gather_dot,
                                 .width = width_of(node.operands[2]),
                                 .count = width_of(node.result()),
                                 .limit = x->type.shape[0]};
            },
            [&](const ir::Draw& op) {
              return Instruction{.function = op.cumulative ? draw<true> : draw<false>,
                                 .width = width_of(x),
                                 .count = width_of(node.result())};
            },
            [&](const ir::ToFloat&) { return plain(id_to_float); },
            [&](const ir::ToId& op) {
              const bool of_float = x->type.element == Element::f32;
              return Instruction{
                  .function = of_float ? float_to_id : checked_id, .width = 1, .limit = op.range};
            },
            [](const auto&) -> Instruction { throw InternalError("this op is not row-wise"); },
        },
        node.op);
  }

  Instruction unary(const ir::Unary& op, const Value* x) const {
    return {.function = functions_->unary(op.kind), .width = width_of(x), .flat = is_dense(x)};
  }

  Instruction softmax(const ir::Softmax& op, const Shape& shape) const {
    const std::int64_t width = elements_from(shape, op.first_axis);
    return {.function = op.log ? functions_->log_softmax : functions_->softmax,
            .out = {.part_stride = width},
            .in = {{{.part_stride = width}}},
            .width = width,
            .parts = element_count(shape) / width};
  }

  Instruction reduce(const ir::Reduce& op, const Shape& shape) const {
    const std::int64_t part = elements_from(shape, op.begin);
    const std::int64_t width = elements_from(shape, op.end);
    return {.function = functions_->reduce(op.kind),
            .out = {.part_stride = width},
            .in = {{{.part_stride = part}}},
            .width = width,
            .parts = element_count(shape) / part,
            .count = part / width};
  }

  // Each side has all the parts of the result or one, and each of its parts all the elements or
  // one.
  Instruction binary_in_parts(const ir::Binary& op, const Node& node, std::int64_t split) const {
    const std::int64_t width = elements_from(node.result()->type.shape, split);
    Instruction instruction{
        .out = {.part_stride = width}, .width = width, .parts = node.result()->type.size() / width};
    Scalar side = Scalar::neither;
    for (const size_t index : {0UZ, 1UZ}) {
      const Type& type = node.operands[index]->type;
      const std::int64_t own_width = elements_from(type.shape, split);
      instruction.in[index].part_stride = type.size() > own_width ? own_width : 0;
      if (own_width < width) {
        side = index == 0 ? Scalar::left : Scalar::right;
      }
    }
    instruction.function = functions_->binary(op.kind, side);
    return instruction;
  }

  Instruction binary(const ir::Binary& op, const Node& node) const {
    const size_t split =
        ir::broadcast_split(node.operands[0]->type.shape, node.operands[1]->type.shape).value();
    if (split > 0) {
      return binary_in_parts(op, node, static_cast<std::int64_t>(split));
    }
    const std::int64_t width = width_of(node.result());
    const auto is_repeated = [&](const Value* x) {
      return width_of(x) == 1 && places_.at(x).stride == 0;
    };
    const auto is_scalar = [&](const Value* x) { return width_of(x) < width || is_repeated(x); };
    const Value* a = node.operands[0];
    const Value* b = node.operands[1];
    Scalar side = is_scalar(a) ? Scalar::left : Scalar::neither;
    side = is_scalar(b) ? Scalar::right : side;
    const auto is_flat = [&](const Value* x, Scalar own) {
      return side == own ? is_repeated(x) : is_dense(x);
    };
    return {.function = functions_->binary(op.kind, side),
            .width = width,
            .flat = is_flat(a, Scalar::left) && is_flat(b, Scalar::right)};
  }

  Instruction gather(const ir::Gather& op, const Node& node) const {
    const Value* table = node.operands[0];
    return {.function = op.fill ? gather_rows<true> : gather_rows<false>,
            .width = width_of(node.result()),
            .scalar = op.fill.value_or(0),
            .limit = table->is_shared() ? table->type.shape[0] : 0,
            .limited_by_table = !table->is_shared()};
  }

  bool is_dense(const Value* value) const { return places_.at(value).stride == width_of(value); }

  void add(const Instruction& instruction) {
    code_.instructions.push_back(instruction);
    const std::int64_t cycles = (instruction.flat ? 0 : 10) + (instruction.width / 4) + 1;
    code_.cycles_per_row += cycles * instruction.parts * instruction.count;
  }

  const ir::Task* task_;
  const RowFunctions* functions_ = &row_functions();
  RowCode code_;
  size_t areas_ = 1;
  std::unordered_map<const Value*, Place> places_;
  std::unordered_map<const Value*, Place> outputs_;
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
