#include "compiler/compile.h"

#include <algorithm>
#include <utility>

#include "compiler/lower.h"
#include "compiler/passes/passes.h"
#include "compiler/planner.h"
#include "ir/messages.h"

namespace netc::compiler {
namespace {

using ir::Graph;

constexpr std::string_view reuse_buffers = "reuse_buffers";

struct Pass {
  std::string_view name;
  std::function<Graph(Graph)> run;
};

// Each rewriting pass is followed by the removal of what it orphaned.
Pass rewriting(std::string_view name, const std::function<Graph(const Graph&)>& pass) {
  return {.name = name,
          .run = [pass](const Graph& graph) { return remove_dead_code(pass(graph)); }};
}

std::vector<Pass> optimizations(const Evaluator& evaluate) {
  const Pass common = rewriting("merge_common_subexpressions", merge_common_subexpressions);
  return {
      common,
      rewriting("fold_batch_norms", fold_batch_norms),
      rewriting("split_matmuls", split_matmuls),
      rewriting("hoist", hoist),
      rewriting("sink", sink),
      rewriting("simplify", simplify),
      rewriting("shorten_layouts", shorten_layouts),
      rewriting("fold_embeddings", fold_embeddings),
      common,
      rewriting("merge_matmuls", merge_matmuls),
      rewriting("premultiply_attention", premultiply_attention),
      rewriting("share_between_siblings", share_between_siblings),
      rewriting("fuse_convolutions", fuse_convolutions),
      rewriting("choose_layouts", choose_layouts),
      common,
      rewriting("fold_constants",
                [&](const Graph& graph) { return fold_constants(graph, evaluate); }),
      {.name = "fuse_rows", .run = fuse_rows},
  };
}

Graph run(const Pass& pass, Graph graph, const Options& options) {
  const auto start = std::chrono::steady_clock::now();
  graph = pass.run(std::move(graph));
  ir::verify(graph);
  if (options.observe) {
    options.observe(pass.name, graph, std::chrono::steady_clock::now() - start);
  }
  return graph;
}

}  // namespace

void check(const Options& options) {
  const std::vector<std::string> names = pass_names();
  for (const std::string& name : options.skipped) {
    if (!std::ranges::contains(names, name)) {
      ir::fail("there is no pass named '{}'; the passes are {}", name, ir::join(names));
    }
  }
}

ir::Plan compile(const proto::ModelConfig& config, std::span<const Layer> outputs,
                 const Options& options) {
  check(options);
  const auto wanted = [&](std::string_view name) {
    return options.optimize && !options.skipped.contains(name);
  };
  const Pass lowering = rewriting("lower", [&](const Graph&) { return lower(config, outputs); });
  Graph graph = run(lowering, {}, options);
  graph = run(rewriting("stabilize_logarithms", stabilize_logarithms), std::move(graph), options);
  for (const Pass& pass : optimizations(options.evaluate)) {
    if (wanted(pass.name)) {
      graph = run(pass, std::move(graph), options);
    }
  }
  return make_plan(std::move(graph), wanted(reuse_buffers));
}

std::vector<std::string> pass_names() {
  std::vector<std::string> names;
  for (const Pass& pass : optimizations({})) {
    if (!std::ranges::contains(names, pass.name)) {
      names.emplace_back(pass.name);
    }
  }
  names.emplace_back(reuse_buffers);
  return names;
}

}  // namespace netc::compiler
