// The look of netc's pictures, over cgraph.
#pragma once

#include <graphviz/cgraph.h>

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

namespace netc::dot {

using Cluster = Agraph_t*;
using Box = Agnode_t*;

/// The most boxes that a picture is laid out with: Graphviz takes minutes over many more.
inline constexpr int max_rendered_boxes = 2000;

enum class BoxKind : std::uint8_t { data, weighted, plain, state, fused, result };
enum class ClusterKind : std::uint8_t { loop, search, moved, layer };
enum class EdgeKind : std::uint8_t {
  flow,
  initial,  ///< The first value of a state.
  back,     ///< The next value of a state.
};

/// All of it is plain text.
struct Label {
  struct Line {
    std::string text;
    std::string remark{};  ///< In grey, after the text.
  };

  std::string title{};
  std::string subtitle{};
  std::vector<Line> lines{};
};

struct Edge {
  Box from;
  Box to;
  std::string label{};
  EdgeKind kind = EdgeKind::flow;
};

/// Graphviz has global state, so a drawing locks it for as long as it lives.
class Drawing {
 public:
  Drawing();
  /// Reads DOT text.
  explicit Drawing(const std::string& dot);

  Cluster root() const { return graph_.get(); }
  Cluster add_cluster(Cluster parent, ClusterKind kind, const Label& label);
  Box add_box(Cluster parent, BoxKind kind, const Label& label);
  void add_edge(const Edge& edge);

  std::string text() const;
  std::string render(const std::string& format) const;

 private:
  std::unique_lock<std::mutex> lock_;
  std::unique_ptr<Agraph_t, int (*)(Agraph_t*)> graph_;
  /// For each box and cluster, the innermost cluster that is more than a layer.
  std::map<const void*, Cluster> frames_;
  int names_ = 0;
};

}  // namespace netc::dot
