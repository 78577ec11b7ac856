#include "netc/dot.h"

#include <graphviz/cgraph.h>

#include <memory>

#include "compiler/dot/ops.h"
#include "runtime/planning.h"
#include "tests/runtime/support.h"

namespace netc::testing {
namespace {

// DOT text as Graphviz reads it back.
class Picture {
 public:
  explicit Picture(const std::string& dot) : graph_(agmemread(dot.c_str()), agclose) {
    REQUIRE(graph_ != nullptr);
  }

  Agraph_t* root() const { return graph_.get(); }

  static std::string attribute(void* object, std::string name) {
    const char* value = agget(object, name.data());
    return value == nullptr ? "" : value;
  }

  static bool shows(void* object, const std::string& text) {
    return attribute(object, "label").contains('>' + text + '<');
  }

  Agraph_t* cluster(const std::string& title, const std::string& subtitle) const {
    Agraph_t* found = agfstsubg(root());
    while (found != nullptr && !(shows(found, title) && shows(found, subtitle))) {
      found = agnxtsubg(found);
    }
    REQUIRE_MESSAGE(found != nullptr, title);
    return found;
  }

  // Null if no box shows that text.
  static Agnode_t* box(Agraph_t* within, const std::string& text) {
    Agnode_t* found = agfstnode(within);
    while (found != nullptr && !shows(found, text)) {
      found = agnxtnode(within, found);
    }
    return found;
  }

  Agedge_t* edge(Agraph_t* within, const std::string& tail, const std::string& head) const {
    REQUIRE(box(within, tail) != nullptr);
    REQUIRE(box(within, head) != nullptr);
    Agedge_t* found = agedge(root(), box(within, tail), box(within, head), nullptr, 0);
    REQUIRE(found != nullptr);
    return found;
  }

 private:
  std::unique_ptr<Agraph_t, int (*)(Agraph_t*)> graph_;
};

TEST_SUITE("pictures") {
  TEST_CASE("layers are read through projections, operators and other calls") {
    const Picture picture(to_dot(parse_network(R"(
      a = data(dense_vector_sequence(1))
      b = data(dense_vector_sequence(1))
      gold = data(integer_value(5))
      both = concat([a, dotmul_operator(a, b)])
      cost = cross_entropy_over_beam(beam_input(a, kmax_seq_score(a, 2), gold))
      output both, cost)")));
    for (const auto& [tail, head] : {std::pair{"a", "both"},
                                     {"b", "dotmul_operator"},
                                     {"dotmul_operator", "both"},
                                     {"gold", "cost"}}) {
      picture.edge(picture.root(), tail, head);
    }
  }

  TEST_CASE("groups are clusters, edges have shapes, and projections are parts of their layer") {
    const Picture picture(to_dot(g2p().model()));
    for (Agraph_t* group : {picture.cluster("decoder", "recurrent_group"),
                            picture.cluster("pronunciation", "beam_search")}) {
      Agraph_t* mixed = agfstsubg(group);
      REQUIRE(mixed != nullptr);
      CHECK(agnnodes(mixed) == 3);
      CHECK(picture.edge(mixed, "full_matrix_projection", "gates") != nullptr);
      Agedge_t* context = picture.edge(group, "simple_attention", "full_matrix_projection");
      CHECK_HAS(Picture::attribute(context, "label"), "float[256]");
    }
  }

  TEST_CASE("a memory's edge is dashed, and points back from its layer") {
    const Picture picture(to_dot(parse_network(R"(
      def step(row) {
        before = memory(name="h", size=2)
        sum = before + row
        h = tanh(sum)
        return h
      }
      output recurrent_group(step=step, input=data(type=dense_vector_sequence(2), name="x")))")));
    Agedge_t* edge = picture.edge(picture.root(), "before", "h");
    CHECK(Picture::attribute(edge, "style") == "dashed");
    CHECK(Picture::attribute(edge, "dir") == "back");
  }

  TEST_CASE("helpers share their statement's box unless folding is off") {
    const Model model =
        parse_network("x = data(type=dense_vector(2))\ny = tanh(x) * relu(x)\noutput y");
    CHECK(agnnodes(Picture(to_dot(model)).root()) == 3);
    CHECK(agnnodes(Picture(to_dot(model, {.fold = false})).root()) == 5);
  }

  TEST_CASE("the ops show what left a loop and what was fused") {
    const Model model = parse_network(R"(
      x = data(type=dense_vector_sequence(8))
      def step(row) {
        early = fc(input=row, size=16)
        h = tanh(early + memory(name="h", size=16))
        late = fc(input=h, size=4, act=linear)
        return late
      }
      y = recurrent_group(step=step, input=x)
      output y)");
    const std::vector<std::string> outputs{"y"};
    const Picture picture(dot::to_dot(runtime::plan_of(model, {}, {}), outputs));
    CHECK(Picture::box(picture.cluster("hoisted", "out of y"), "matmul") != nullptr);
    CHECK(Picture::box(picture.cluster("sunk", "out of y"), "matmul") != nullptr);
    CHECK(Picture::box(picture.cluster("y", "loop"), "fused") != nullptr);
    CHECK(Picture::box(picture.cluster("y", "loop"), "matmul") == nullptr);

    const Picture plain(dot::to_dot(runtime::plan_of(model, {}, {.optimize = false}), outputs));
    CHECK(Picture::box(plain.cluster("y", "loop"), "matmul") != nullptr);
  }

  TEST_CASE("names stay text") {
    const Model model = parse_network(R"(
      output data(type=dense_vector(1), name="</b>\"a\" \\N &amp; <größe>\\"))");
    CHECK_HAS(render_dot(to_dot(model), "svg"),
              R"(>&lt;/b&gt;&quot;a&quot; \N &amp;amp; &lt;größe&gt;\<)");
  }
}

}  // namespace
}  // namespace netc::testing
