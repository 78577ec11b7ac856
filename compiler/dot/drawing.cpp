#include "compiler/dot/drawing.h"

#include <graphviz/gvc.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <initializer_list>
#include <map>
#include <string_view>
#include <utility>

#include "ir/messages.h"
#include "netc/dot.h"

namespace netc::dot {
namespace {

struct Colours {
  const char* fill;
  const char* line;
};

constexpr const char* grey = "#5f6b7a";
constexpr const char* state_line = "#c2410c";

// In the order of the kinds.
constexpr std::array<Colours, 6> box_colours{{{"#dcfce7", "#16a34a"},
                                              {"#dbeafe", "#2563eb"},
                                              {"#ffffff", "#64748b"},
                                              {"#ffedd5", state_line},
                                              {"#ede9fe", "#7c3aed"},
                                              {"#e2e8f0", "#1e293b"}}};
constexpr std::array<Colours, 4> cluster_colours{{{"#f8fafc", "#94a3b8"},
                                                  {"#faf5ff", "#a78bfa"},
                                                  {"#fefce8", "#ca8a04"},
                                                  {"#eff6ff", "#2563eb"}}};

std::mutex graphviz_mutex;

using Attributes = std::initializer_list<std::pair<std::string, std::string>>;

void set(void* object, Attributes attributes) {
  for (auto [name, value] : attributes) {
    agsafeset_text(object, name.data(), value.c_str(), "");
  }
}

void set_defaults(Cluster graph, int kind, Attributes attributes) {
  for (auto [name, value] : attributes) {
    agattr_text(graph, kind, name.data(), value.c_str());
  }
}

void set_label(void* object, const std::string& html) {
  set(object, {{"label", ""}});
  if (!html.empty()) {
    agset_html(object, std::string("label").data(), html.c_str());
  }
}

// Graphviz reads both markup and escapes such as \N in a label.
std::string escaped(std::string_view text) {
  static const std::map<char, std::string_view> escapes{
      {'\\', R"(\\)"}, {'<', "&lt;"}, {'>', "&gt;"}, {'&', "&amp;"}, {'"', "&quot;"}};
  std::string html;
  for (const char byte : text) {
    if (const auto found = escapes.find(byte); found != escapes.end()) {
      html += found->second;
    } else {
      html += static_cast<unsigned char>(byte) < ' ' ? ' ' : byte;
    }
  }
  return html;
}

// Graphviz refuses an element with nothing in it.
std::string styled(std::string_view open, std::string_view text, std::string_view close) {
  return text.empty() ? "" : ir::format("{}{}{}", open, escaped(text), close);
}

std::string small(std::string_view text, std::string_view colour) {
  return styled(ir::format(R"(<font point-size="10" color="{}">)", colour), text, "</font>");
}

std::string html_of(const Label& label, std::string_view align) {
  std::string rows;
  for (const std::string& cell :
       {styled("<b>", label.title, "</b>"), small(label.subtitle, grey)}) {
    if (!cell.empty()) {
      rows += ir::format(R"(<tr><td colspan="2" align="{}">{}</td></tr>)", align, cell);
    }
  }
  for (const auto& [text, remark] : label.lines) {
    rows += ir::format(R"(<tr><td align="left">{}</td><td align="left">{}</td></tr>)",
                       small(text, "black"), small(remark.empty() ? "" : "  " + remark, grey));
  }
  return ir::format(R"(<table border="0" cellspacing="0" cellpadding="1">{}</table>)",
                    rows.empty() ? "<tr><td></td></tr>" : rows);
}

std::string last_error() {
  const std::unique_ptr<char, void (*)(void*)> message(aglasterr(), std::free);
  return message ? message.get() : "no reason given";
}

}  // namespace

Drawing::Drawing()
    : lock_(graphviz_mutex),
      graph_(agopen(std::string("network").data(), Agdirected, nullptr), agclose) {
  set_defaults(root(), AGRAPH,
               {{"fontname", "Helvetica"},
                {"fontsize", "13"},
                {"labeljust", "l"},
                {"labelloc", "b"},
                {"nodesep", "0.3"},
                {"ranksep", "0.25"},

                {"pad", "0.2"}});
  set_defaults(root(), AGNODE,
               {{"fontname", "Helvetica"},
                {"fontsize", "12"},
                {"shape", "box"},
                {"style", "rounded,filled"},
                {"margin", "0.1,0.03"},
                {"height", "0.3"}});
  set_defaults(root(), AGEDGE, {{"fontname", "Helvetica"}, {"color", grey}, {"arrowsize", "0.7"}});
}

Drawing::Drawing(const std::string& dot) : lock_(graphviz_mutex), graph_(nullptr, agclose) {
  agseterr(AGMAX);  // Keeps messages for `aglasterr`, and prints none.
  graph_.reset(agmemread(dot.c_str()));
  if (!graph_) {
    ir::fail("the text is not DOT: {}", last_error());
  }
}

Cluster Drawing::add_cluster(Cluster parent, ClusterKind kind, const Label& label) {
  const Colours colours = cluster_colours.at(std::to_underlying(kind));
  Cluster cluster = agsubg(parent, ir::format("cluster{}", ++names_).data(), 1);
  set(cluster, {{"style", "rounded,filled"}, {"fillcolor", colours.fill}, {"color", colours.line}});
  set_label(cluster, label.title.empty() ? "" : html_of(label, "left"));
  frames_[cluster] = kind == ClusterKind::layer ? frames_[parent] : cluster;
  return cluster;
}

Box Drawing::add_box(Cluster parent, BoxKind kind, const Label& label) {
  const Colours colours = box_colours.at(std::to_underlying(kind));
  Box box = agnode(parent, ir::format("n{}", ++names_).data(), 1);
  set(box, {{"fillcolor", colours.fill}, {"color", colours.line}});
  set_label(box, html_of(label, "center"));
  frames_[box] = frames_[parent];
  return box;
}

void Drawing::add_edge(const Edge& edge) {
  const bool is_back = edge.kind == EdgeKind::back;
  // A back edge is stored the other way round, so that the layout routes it as well as any other.
  Agedge_t* line = agedge(graph_.get(), is_back ? edge.to : edge.from,
                          is_back ? edge.from : edge.to, nullptr, 1);
  if (edge.kind != EdgeKind::flow) {
    set(line, {{"color", state_line}, {"style", is_back ? "dashed" : "dotted"}});
  }
  if (is_back) {
    set(line, {{"dir", "back"}});
  }
  // Longer edges into a frame lift what it reads above it.
  if (edge.kind == EdgeKind::flow && frames_[edge.to] != nullptr &&
      frames_[edge.to] != frames_[edge.from]) {
    set(line, {{"minlen", "2"}});
  }
  // A state's shape is on the edges that leave it.
  if (edge.kind == EdgeKind::flow && !edge.label.empty()) {
    set_label(line, small(' ' + edge.label, grey));
  }
}

std::string Drawing::text() const {
  char* data = nullptr;
  size_t size = 0;
  FILE* stream = open_memstream(&data, &size);
  const bool is_written = stream != nullptr && agwrite(root(), stream) == 0;
  const bool is_closed = stream != nullptr && std::fclose(stream) == 0;
  const std::unique_ptr<char, void (*)(void*)> owner(data, std::free);
  if (!is_written || !is_closed) {
    ir::fail("there is not enough memory for the DOT text");
  }
  return {data, size};
}

std::string Drawing::render(const std::string& format) const {
  if (agnnodes(root()) > max_rendered_boxes) {
    ir::fail("the picture has {} boxes, but netc lays out {} at most; ask for DOT text instead",
             agnnodes(root()), max_rendered_boxes);
  }
  const std::unique_ptr<GVC_t, int (*)(GVC_t*)> context(gvContext(), gvFreeContext);
  char* data = nullptr;
  size_t size = 0;
  const bool is_rendered = gvLayout(context.get(), root(), "dot") == 0 &&
                           gvRenderData(context.get(), root(), format.c_str(), &data, &size) == 0;
  const std::unique_ptr<char, void (*)(char*)> owner(data, gvFreeRenderData);
  gvFreeLayout(context.get(), root());
  if (!is_rendered) {
    ir::fail("Graphviz cannot draw the picture as {}: {}", format, last_error());
  }
  return {data, size};
}

}  // namespace netc::dot

std::string netc::render_dot(const std::string& dot, const std::string& format) {
  return dot::Drawing(dot).render(format);
}
