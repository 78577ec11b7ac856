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

class BufferAssigner {
 public:
  BufferAssigner(ir::Plan& plan, bool reuse) : plan_(&plan), reuse_(reuse) {}

  // Each region has buffers of its own, so that a step's few rows never sit in a batch's buffer.
  void assign(const std::vector<Task>& tasks, const ir::Region& region) {
    const std::unordered_set<const Value*> results(region.results.begin(), region.results.end());
    std::unordered_map<const Value*, const Task*> last_reader;
    for (const Task& task : tasks) {
      for (const Value* input : task.inputs) {
        last_reader[input] = &task;
      }
    }
    FreeBuffers free;
    for (const Task& task : tasks) {
      for (const Value* output : task.outputs) {
        const bool reusing = reuse_ && !results.contains(output) && !free.empty();
        plan_->buffers[output->id] = reusing ? take(free, output) : plan_->buffer_count++;
      }
      if (const ir::Region* body = task.nodes.front()->body.get()) {
        assign(task.body, *body);
      }
      for (const Value* input : task.inputs) {
        const std::optional<size_t> buffer = plan_->buffers[input->id];
        if (buffer && input->region == &region && last_reader[input] == &task &&
            !results.contains(input)) {
          free.emplace(size_of(input), *buffer);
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
