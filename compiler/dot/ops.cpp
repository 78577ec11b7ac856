#include "compiler/dot/ops.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <utility>
#include <vector>

#include "compiler/dot/drawing.h"
#include "ir/messages.h"
#include "ir/print.h"
#include "ir/scan.h"

namespace netc::dot {
namespace {

using Tasks = std::vector<ir::Task>;

// The op without its attributes.
std::string op_name(const ir::Node& node) {
  const std::string text = ir::to_string(node.op);
  return text.substr(0, text.find('('));
}

// Weights have no box of their own: their shapes stand beside the op that reads them.
std::string weights_of(const ir::Node& node) {
  std::vector<std::string> shapes;
  for (const ir::Value* operand : node.operands) {
    if (const auto* literal = operand->defined_by<ir::Literal>()) {
      shapes.push_back(ir::format("{}", literal->value));
    } else if (operand->is_shared()) {
      shapes.push_back(to_string(operand->type.shape));
    }
  }
  return ir::join(shapes, " ");
}

std::string summary_of(const ir::Node& node) {
  const auto* conv = node.as<ir::Conv>();
  if (conv == nullptr) {
    return op_name(node);
  }
  return ir::format("conv{}{}", node.operands.size() > 3 ? " + add" : "",
                    conv->relu ? " + relu" : "");
}

// Inside a group's frame, its name need not be repeated.
std::string name_within(const std::string& group, const std::string& layer) {
  return (layer + '.').starts_with(group + '.')
             ? layer.substr(std::min(group.size() + 1, layer.size()))
             : layer;
}

// Whether the task reads the value's elements, and not just how its rows are laid out.
bool reads_elements(const ir::Task& task, const ir::Value* value) {
  return std::ranges::any_of(task.nodes, [&](const ir::Node* node) {
    return std::ranges::any_of(
        std::views::iota(size_t{0}, node->operands.size()), [&](size_t index) {
          return node->operands[index] == value && !ir::is_layout_only(node->op, index);
        });
  });
}

// A line for each run of ops from one layer.
std::vector<Label::Line> lines_of(const ir::Task& task, const std::string& group) {
  constexpr std::int64_t ops_in_line = 4;
  const auto statement_of = [&](const ir::Node* node) {
    const std::string name = name_within(group, node->layer);
    return name.substr(0, name.find('.'));
  };
  const auto same_statement = [&](const ir::Node* a, const ir::Node* b) {
    return statement_of(a) == statement_of(b);
  };
  std::vector<Label::Line> lines;
  for (const auto run : task.nodes | std::views::chunk_by(same_statement)) {
    for (const auto nodes : run | std::views::chunk(ops_in_line)) {
      const auto names = nodes | std::views::transform([](auto* node) { return op_name(*node); });
      const bool is_first = nodes.begin() == run.begin();
      lines.emplace_back(ir::join(names), is_first ? statement_of(nodes.front()) : "");
    }
  }
  return lines;
}

class PlanPicture {
 public:
  PlanPicture(const ir::Plan& plan, std::span<const std::string> outputs) {
    for (const auto& node : plan.graph.root->nodes) {
      if (const auto* input = node->as<ir::Input>()) {
        boxes_[node->result()] = drawing_.add_box(drawing_.root(), BoxKind::data,
                                                  {.title = input->layer, .subtitle = "input"});
      }
    }
    add_tasks(plan.tasks, drawing_.root(), "");
    for (const auto& [value, name] : std::views::zip(plan.graph.root->results, outputs)) {
      connect(value, drawing_.add_box(drawing_.root(), BoxKind::result,
                                      {.title = name, .subtitle = "output"}));
    }
  }

  std::string text() const { return drawing_.text(); }

 private:
  // The work of a group that is no longer in its loop gets a frame before or after that loop.
  void add_tasks(const Tasks& tasks, Cluster parent, const std::string& group) {
    std::map<std::string, const ir::Task*> loops;
    for (const ir::Task& task : tasks) {
      if (task.nodes.front()->body) {
        loops.emplace(task.nodes.front()->layer, &task);
      }
    }
    std::map<std::pair<const ir::Task*, bool>, Cluster> frames;
    for (const ir::Task& task : tasks) {
      const ir::Node& last = *task.nodes.back();
      if (last.body) {
        add_loop(task, parent);
      } else if (is_constant(task)) {
        continue;
      } else if (const ir::Task* loop = loop_of(last.layer, loops); loop == nullptr) {
        add_task(task, parent, group);
      } else {
        const std::string& name = loop->nodes.front()->layer;
        const bool is_before = &task < loop;
        Cluster& frame = frames[{loop, is_before}];
        if (frame == nullptr) {
          frame = drawing_.add_cluster(
              parent, ClusterKind::moved,
              {.title = is_before ? "hoisted" : "sunk", .subtitle = "out of " + name});
        }
        add_task(task, frame, name);
      }
    }
  }

  // Work outside all loops that no input reaches, such as making a state of zeros, is not drawn.
  bool is_constant(const ir::Task& task) const {
    return task.nodes.front()->result()->region->depth == 0 &&
           std::ranges::none_of(task.inputs,
                                [&](const ir::Value* input) { return boxes_.contains(input); });
  }

  static const ir::Task* loop_of(std::string layer,
                                 const std::map<std::string, const ir::Task*>& loops) {
    while (!loops.contains(layer) && layer.contains('.')) {
      layer.resize(layer.rfind('.'));
    }
    return loops.contains(layer) ? loops.at(layer) : nullptr;
  }

  void add_task(const ir::Task& task, Cluster parent, const std::string& group) {
    const ir::Node& last = *task.nodes.back();
    Box box = nullptr;
    if (task.nodes.size() > 1) {
      box = drawing_.add_box(parent, BoxKind::fused,
                             {.title = "fused", .lines = lines_of(task, group)});
    } else {
      const std::string weights = weights_of(last);
      std::vector<std::string> remarks{name_within(group, last.layer), weights};
      std::erase(remarks, "");
      box = drawing_.add_box(parent, weights.empty() ? BoxKind::plain : BoxKind::weighted,
                             {.title = summary_of(last), .subtitle = ir::join(remarks, "  ")});
    }
    for (const ir::Value* input : task.inputs) {
      if (reads_elements(task, input)) {
        connect(input, box);
      }
    }
    for (const ir::Value* output : task.outputs) {
      boxes_[output] = box;
    }
  }

  void add_loop(const ir::Task& task, Cluster parent) {
    const ir::Node& node = *task.nodes.front();
    const ir::ScanView scan(node);
    const bool is_search = scan.op().search.has_value();
    Cluster cluster =
        drawing_.add_cluster(parent, is_search ? ClusterKind::search : ClusterKind::loop,
                             {.title = node.layer,
                              .subtitle = std::string(is_search ? "search" : "loop") +
                                          (scan.op().reverse ? ", reverse" : "")});
    for (const auto [index, initial] : std::views::enumerate(scan.initial_states())) {
      Box box = drawing_.add_box(cluster, BoxKind::state, {.title = "state"});
      boxes_[scan.state(static_cast<size_t>(index))] = box;
      connect(initial, box, EdgeKind::initial);
    }
    if (is_search) {
      boxes_[scan.previous_id()] = drawing_.add_box(cluster, BoxKind::state, {.title = "last id"});
    }
    add_tasks(task.body, cluster, node.layer);
    for (size_t index = 0; index < scan.state_count(); ++index) {
      connect(scan.next_states()[index], boxes_.at(scan.state(index)), EdgeKind::back);
      alias(scan.final_state(index), scan.next_states()[index]);
    }
    if (is_search) {
      add_choice(node, cluster);
      return;
    }
    for (size_t index = 0; index < scan.outputs().size(); ++index) {
      alias(scan.stacked(index), scan.outputs()[index]);
    }
  }

  void add_choice(const ir::Node& node, Cluster cluster) {
    const ir::ScanView scan(node);
    Box best = drawing_.add_box(cluster, BoxKind::state, {.title = "best extensions"});
    connect(scan.outputs().front(), best);
    drawing_.add_edge({.from = best, .to = boxes_.at(scan.previous_id()), .kind = EdgeKind::back});
    for (const auto& result : node.results | std::views::drop(scan.state_count())) {
      boxes_[result.get()] = best;
    }
  }

  void alias(const ir::Value* outer, const ir::Value* inner) {
    if (const auto found = boxes_.find(inner); found != boxes_.end()) {
      boxes_[outer] = found->second;
    }
  }

  // Weights, and the row indices that a loop supplies, have no box and so no edge.
  void connect(const ir::Value* value, Box to, EdgeKind kind = EdgeKind::flow) {
    if (const auto from = boxes_.find(value); from != boxes_.end()) {
      drawing_.add_edge(
          {.from = from->second, .to = to, .label = to_string(value->type), .kind = kind});
    }
  }

  Drawing drawing_;
  std::map<const ir::Value*, Box> boxes_;
};

}  // namespace

std::string to_dot(const ir::Plan& plan, std::span<const std::string> outputs) {
  return PlanPicture(plan, outputs).text();
}

}  // namespace netc::dot
