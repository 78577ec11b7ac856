#include <algorithm>
#include <array>
#include <functional>
#include <optional>
#include <random>
#include <ranges>
#include <vector>

#include "ir/messages.h"
#include "tests/engine/random_network.h"
#include "tests/engine/support.h"

namespace netc::test {
namespace {

// Two sequences can be combined row by row if they have one `family`.
struct Variable {
  std::string name;
  int size;
  int depth;
  int family;
};

using Filter = std::function<bool(const Variable&)>;

class Generator {
 public:
  explicit Generator(std::uint32_t seed) : random_(seed), wide_(seed % 8 == 0) {}

  RandomCase generate() && {
    line("import std.networks");
    line("row = data(type=dense_vector(5))");
    line("frames = data(type=dense_vector_sequence(6))");
    line("ids = data(type=integer_value_sequence(11))");
    line("nested = data(type=dense_vector_sub_sequence(4))");
    line("words = embedding(input=ids, size=8)");
    scope_ = {{"row", 5, 0, 0}, {"frames", 6, 1, 1}, {"nested", 4, 2, 1}, {"words", 8, 1, 1}};
    add_statements(4 + below(8));
    line("output " + ir::join(scope_ | std::views::reverse | std::views::take(3) |
                              std::views::transform(&Variable::name)));
    return {.network = text_, .inputs = inputs()};
  }

 private:
  int below(size_t bound) { return static_cast<int>(random_() % bound); }
  int any_size() { return wide_ ? 60 + below(140) : 1 + below(20); }
  std::string flag() { return below(2) == 0 ? "true" : "false"; }
  std::string one_of(std::initializer_list<const char*> words) {
    return *(words.begin() + below(words.size()));
  }
  // These keep values of moderate size, so that one tolerance fits every network.
  std::string activation() {
    return one_of({"tanh", "sigmoid", "linear", "relu", "softsign", "softmax", "softrelu", "silu",
                   "leaky_relu", "clipped_softmax"});
  }

  void line(const std::string& text) { text_ += std::string(2 * open_groups_, ' ') + text + '\n'; }
  std::string new_name() { return ir::format("v{}", names_++); }

  Variable define(Variable type, const std::string& expression) {
    type.name = new_name();
    line(ir::format("{} = {}", type.name, expression));
    return scope_.emplace_back(type);
  }

  // Prefers recent variables, so that networks are deep.
  std::optional<Variable> pick(const Filter& filter) {
    const auto fitting = scope_ | std::views::filter(filter) | std::ranges::to<std::vector>();
    if (fitting.empty()) {
      return std::nullopt;
    }
    const int first = below(fitting.size());
    return fitting[static_cast<size_t>(std::max(first, below(fitting.size())))];
  }
  Variable any() {
    return *pick([](const Variable&) { return true; });
  }
  Variable any_row() {
    return *pick([](const Variable& v) { return v.depth == 0; });
  }
  Variable any_sequence() {
    return *pick([](const Variable& v) { return v.depth > 0; });
  }
  Variable beside(const Variable& x) {
    return *pick([&](const Variable& v) {
      return v.depth == x.depth && (x.depth == 0 || v.family == x.family);
    });
  }

  static Variable resized(Variable x, int size) {
    x.size = size;
    return x;
  }

  Variable fc(const Variable& x, int size, const std::string& act) {
    const Variable other = beside(x);
    const std::array forms{x.name, ir::format("[{}, {}]", x.name, other.name),
                           ir::format("concat(input=[{}, {}])", other.name, x.name)};
    const std::string& input = forms.at(static_cast<size_t>(below(forms.size())));
    return define(resized(x, size), ir::format("fc(input={}, size={}, act={}, bias_attr={})", input,
                                               size, act, flag()));
  }

  void add_statements(int count) {
    constexpr std::array kinds{
        &Generator::add_fc,      &Generator::add_fc,        &Generator::add_arithmetic,
        &Generator::add_split,   &Generator::add_norm,      &Generator::add_reduction,
        &Generator::add_context, &Generator::add_attention, &Generator::add_cell,
        &Generator::add_group,   &Generator::add_group,     &Generator::add_product,
        &Generator::add_along,   &Generator::add_cut};
    for (int statement = 0; statement < count; ++statement) {
      (this->*kinds.at(static_cast<size_t>(below(kinds.size()))))();
    }
  }

  void add_fc() {
    const Variable x = any();
    const int size = any_size();
    fc(x, size, activation());
  }

  void add_arithmetic() {
    const Variable x = any();
    const Variable source = below(2) == 0 ? any_row() : beside(x);
    const Variable other = fc(source, below(3) == 0 ? 1 : x.size, "tanh");
    const std::string sign = one_of({"+", "-", "*"});
    define(x, below(2) == 0 ? ir::format("0.5 * ({} {} {})", other.name, sign, x.name)
                            : ir::format("({} {} {}) / 2 + parameter(shape=[{}])", x.name, sign,
                                         other.name, x.size));
  }

  void add_split() {
    const Variable x = any();
    const int size = any_size();
    const Variable whole = fc(x, 2 * size, "linear");
    line(ir::format("{0}a, {0}b = split({0}, parts=2)", whole.name));
    scope_.emplace_back(whole.name + "b", size, x.depth, x.family);
    define(resized(x, size), ir::format("sigmoid({0}a) * tanh({0}b)", whole.name));
  }

  void add_norm() {
    const Variable x = any();
    const std::array forms{ir::format("layer_norm({}, epsilon=0.1)", x.name),
                           ir::format("batch_norm(input={}, act=tanh)", x.name),
                           ir::format("tanh(log(softmax({})))", x.name)};
    define(x, forms.at(static_cast<size_t>(below(forms.size()))));
  }

  void add_reduction() {
    const Variable x = any_sequence();
    const std::string call =
        one_of({"first_seq(", "last_seq(", "pooling(pooling_type=max, ",
                "pooling(pooling_type=avg, ", "pooling(pooling_type=square_root_n, "});
    if (below(2) == 0) {
      define({"", x.size, 0, 0}, ir::format("{}input={})", call, x.name));
    } else if (x.depth == 2) {
      define({"", x.size, 1, x.family},
             ir::format("{}input={}, agg_level=to_sequence)", call, x.name));
    } else {
      define({"", x.size, 1, ++families_}, ir::format("{}input={}, stride=2)", call, x.name));
    }
  }

  void add_context() {
    const Variable x = any_sequence();
    define(resized(x, 3 * x.size),
           ir::format("mixed(input=context_projection(input={}, context_len=3, padding_attr={}))",
                      x.name, flag()));
  }

  void add_product() {
    const Variable x = any();
    const Variable other = beside(x);
    const std::string a = fc(x, 6, "tanh").name;
    const std::string b = fc(other, 3, "tanh").name;
    const std::array forms{
        ir::format("tensor(a={}, b={}, size=2)", a, b),
        ir::format("linear_comb(weights={}, vectors={})", b, a),
        ir::format("matmul(reshape({}, [2, 3]), {})", a, b),
        ir::format("reduce_max(reshape(conv_shift({}, {}), [3, 2]), axis=0)", a, b),
        ir::format("reduce_sum(softmax(reshape(out_prod({}, {}), [2, 9]), axis=0), axis=1) / 9", a,
                   b),
        ir::format("reduce_mean(gelu(reshape({}, [2, 3]) * {}), axis=-1)", a, b)};
    define(resized(x, 2), forms.at(static_cast<size_t>(below(forms.size()))));
  }

  // These keep a sequence's length.
  void add_along() {
    const Variable x = any_sequence();
    const std::array forms{ir::format("row_conv(input={}, context_len=3)", x.name),
                           ir::format("conv1d({}, 3, {}, dilation=2, causal=true)", x.name, x.size),
                           ir::format("gru({}, size={}, num_layers=2)", x.name, x.size),
                           ir::format("regroup(recurrent(regroup({0})), like={0})", x.name)};
    define(x, forms.at(static_cast<size_t>(below(forms.size()))));
  }

  // These give sequences of new lengths, so only what is pooled from them goes on.
  void add_cut() {
    const Variable x = any_sequence();
    const std::array forms{ir::format("seq_concat({0}, tanh({0}))", x.name),
                           ir::format("conv1d({}, 3, {}, stride=2, padding=1)", x.name, x.size),
                           ir::format("seq_reshape(repeat({}, 2), {})", x.name, x.size)};
    define({"", x.size, 0, 0}, ir::format("pooling({}, pooling_type=avg)",
                                          forms.at(static_cast<size_t>(below(forms.size())))));
  }

  void add_attention() {
    const std::optional<Variable> values = pick([](const Variable& v) { return v.depth == 1; });
    const Variable query = any_row();
    const Variable keys = fc(*values, any_size(), "linear");
    const Variable context = define(
        {"", values->size, 0, 0},
        ir::format("simple_attention(encoded_sequence={}, encoded_proj={}, decoder_state={})",
                   values->name, keys.name, query.name));
    fc(context, any_size(), "tanh");
  }

  void add_cell() {
    const bool lstm = below(2) == 0;
    const int size = any_size();
    const Variable x = fc(any_sequence(), (lstm ? 4 : 3) * size, "linear");
    define(resized(x, size), ir::format("{}(input={}, reverse={})",
                                        lstm ? "lstmemory" : "grumemory", x.name, flag()));
  }

  void add_group() {
    if (open_groups_ == 2) {
      return;
    }
    const Variable first = any_sequence();
    const Variable second = *pick([&](const Variable& v) {
                               return v.depth == 1 && v.family == first.family;
                             }).or_else([&] { return std::optional(first); });
    const std::string step = new_name();
    const std::vector<Variable> results = define_step(step, first, second);
    std::vector<std::string> names;
    for (const Variable& result : results) {
      names.push_back(new_name());
      scope_.emplace_back(names.back(), result.size, result.depth + 1, first.family);
    }
    line(ir::format("{} = recurrent_group(step={}, input=[{}, {}], reverse={})", ir::join(names),
                    step, first.name, second.name, flag()));
  }

  std::vector<Variable> define_step(const std::string& step, const Variable& first,
                                    const Variable& second) {
    const size_t outer_scope = scope_.size();
    const Variable boot = any_row();
    const int family = ++families_;
    line(ir::format("def {0}({0}a, {0}b) {{", step));
    ++open_groups_;
    const int size = any_size();
    define({"", boot.size, 0, 0},
           ir::format(R"(memory(name="{}h", size={}, boot_layer={}))", step, boot.size, boot.name));
    define({"", size, 0, 0}, ir::format(R"(memory(name="{}c", size={}))", step, size));
    scope_.emplace_back(step + "a", first.size, first.depth - 1, family);
    scope_.emplace_back(step + "b", second.size, second.depth - 1, family);
    add_statements(1 + below(5));
    line(ir::format("{}h = fc(input={}, size={})", step, any_row().name, boot.size));
    line(ir::format("{}c = fc(input=[{}, {}h], size={})", step, any_row().name, step, size));
    scope_.emplace_back(step + "c", size, 0, 0);
    add_statements(below(3));
    const Filter stackable = [&](const Variable& v) {
      return v.depth == 0 || (v.depth == 1 && v.family == family);
    };
    const std::vector results{*pick(stackable), *pick(stackable)};
    line(ir::format("return [{}, {}]", results[0].name, results[1].name));
    --open_groups_;
    line("}");
    scope_.resize(outer_scope);
    return results;
  }

  Inputs inputs() {
    std::vector<int> lengths(static_cast<size_t>(1 + below(wide_ ? 12 : 5)));
    std::ranges::generate(lengths, [&] { return below(6); });
    const Tensor frames = random_sequences(lengths, 6, random_);
    std::vector<int> inner_lengths(static_cast<size_t>(frames.rows()));
    std::ranges::generate(inner_lengths, [&] { return below(4); });
    const Tensor inner = random_sequences(inner_lengths, 4, random_);
    const auto samples = std::ssize(lengths);
    return {{"row", Tensor(random_floats(samples * 5, random_), {samples, 5})},
            {"frames", frames},
            {"ids", random_id_sequences(lengths, 11, random_)},
            {"nested", Tensor(std::ranges::to<std::vector>(inner.values()), inner.shape(),
                              {frames.offsets()[0], inner.offsets()[0]})}};
  }

  std::mt19937 random_;
  bool wide_;  // Wide enough for the threads to share a step.
  std::string text_;
  std::vector<Variable> scope_;
  size_t open_groups_ = 0;
  int names_ = 0;
  int families_ = 1;
};

}  // namespace

RandomCase random_sequence_case(std::uint32_t seed) {
  return Generator(seed).generate();
}

}  // namespace netc::test
