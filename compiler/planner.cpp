#include "compiler/planner.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <unordered_map>
#include <unordered_set>
#include <utility>

namespace netc::compiler {
namespace {

using ir::Task;
using ir::Value;

std::vector<Task> make_tasks(const ir::Region& region, const std::vector<int>& uses);

Task make_task(std::vector<const ir::Node*> nodes, const std::vector<int>& uses) {
  Task task{.nodes = std::move(nodes), .inputs = {}, .outputs = {}, .body = {}};
  std::unordered_map<const Value*, int> inner_uses;
  std::unordered_set<const Value*> known;
  for (const ir::Node* node : task.nodes) {
    for (Value* read : ir::reads_of(*node)) {
      ++inner_uses[read];
      if (known.insert(read).second) {
        task.inputs.push_back(read);
      }
    }
    known.insert(node->result());
  }
  for (const ir::Node* node : task.nodes) {
    for (const auto& result : node->results) {
      if (uses[result->id] > inner_uses[result.get()]) {
        task.outputs.push_back(result.get());
      }
    }
    if (node->body) {
      task.body = make_tasks(*node->body, uses);
    }
  }
  task.aliases = std::ranges::all_of(task.nodes, [](const ir::Node* node) {
    return ir::is_any<ir::Reshape, ir::Recut, ir::WholeBatch>(node->op);
  });
  return task;
}

std::vector<Task> make_tasks(const ir::Region& region, const std::vector<int>& uses) {
  const auto pointer = [](const auto& node) -> const ir::Node* { return node.get(); };
  const auto fused = [](const ir::Node* a, const ir::Node* b) {
    return a->group != 0 && a->group == b->group;
  };
  std::vector<Task> tasks;
  for (const auto group :
       region.nodes | std::views::transform(pointer) | std::views::chunk_by(fused)) {
    if (!ir::is_source(group.front()->op)) {
      tasks.push_back(make_task(std::ranges::to<std::vector>(group), uses));
    }
  }
  return tasks;
}

// How long the elements of each value are needed in one region, by itself or by an alias.
class Lives {
 public:
  Lives(const std::vector<Task>& tasks, const ir::Region& region) {
    for (const Task& task : tasks) {
      for (const Value* input : task.inputs) {
        last_readers_[owner_of(input)] = &task;
      }
      for (const Value* output : task.outputs) {
        owners_[output] = task.aliases ? owner_of(task.inputs.front()) : output;
      }
    }
    for (const Value* result : region.results) {
      results_.insert(owner_of(result));
    }
  }

  bool is_result(const Value* owner) const { return results_.contains(owner); }

  // Gives each value once, however many of its aliases the task reads.
  std::vector<const Value*> end_with(const Task& task) {
    std::vector<const Value*> ended;
    for (const Value* input : task.inputs) {
      const Value* owner = owner_of(input);
      if (last_readers_.at(owner) == &task && !is_result(owner)) {
        last_readers_[owner] = nullptr;
        ended.push_back(owner);
      }
    }
    return ended;
  }

 private:
  const Value* owner_of(const Value* value) const {
    const auto found = owners_.find(value);
    return found == owners_.end() ? value : found->second;
  }

  std::unordered_map<const Value*, const Value*> owners_;
  std::unordered_map<const Value*, const Task*> last_readers_;
  std::unordered_set<const Value*> results_;
};

class BufferAssigner {
 public:
  BufferAssigner(ir::Plan& plan, bool reuse) : plan_(&plan), reuse_(reuse) {}

  // Each region has buffers of its own, so that a step's few rows never sit in a batch's buffer.
  void assign(const std::vector<Task>& tasks, const ir::Region& region) {
    Lives lives(tasks, region);
    FreeBuffers free;
    for (const Task& task : tasks) {
      for (const Value* output : task.outputs) {
        if (task.aliases) {
          plan_->buffers[output->id] = plan_->buffers[task.inputs.front()->id];
          continue;
        }
        const bool reusing = reuse_ && !lives.is_result(output) && !free.empty();
        plan_->buffers[output->id] = reusing ? take(free, output) : plan_->buffer_count++;
      }
      if (const ir::Region* body = task.nodes.front()->body.get()) {
        assign(task.body, *body);
      }
      for (const Value* ended : lives.end_with(task)) {
        if (const std::optional<size_t> buffer = plan_->buffers[ended->id];
            buffer && ended->region == &region) {
          free.emplace(size_of(ended), *buffer);
        }
      }
    }
  }

 private:
  // Row counts are unknown here, so a deeper level counts as larger than any row.
  using Size = std::pair<Level, std::int64_t>;
  using FreeBuffers = std::multimap<Size, size_t>;

  static Size size_of(const Value* value) { return {value->type.level, value->type.size()}; }

  // The smallest buffer that fits, else the one that must grow least.
  static size_t take(FreeBuffers& free, const Value* value) {
    auto best = free.lower_bound(size_of(value));
    return free.extract(best == free.end() ? std::prev(best) : best).mapped();
  }

  ir::Plan* plan_;
  bool reuse_;
};

}  // namespace

ir::Plan make_plan(ir::Graph graph, bool reuse_buffers) {
  ir::Plan plan;
  plan.tasks = make_tasks(*graph.root, ir::count_uses(graph));
  plan.buffers.resize(graph.value_count);
  BufferAssigner(plan, reuse_buffers).assign(plan.tasks, *graph.root);
  plan.graph = std::move(graph);
  return plan;
}

}  // namespace netc::compiler
