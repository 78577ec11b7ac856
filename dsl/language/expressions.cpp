#include <algorithm>
#include <array>
#include <charconv>
#include <ranges>

#include "dsl/language/interpreter.h"
#include "dsl/language/operators.h"
#include "ir/messages.h"

namespace netc::dsl {
namespace {

template <class Number>
Number read_number(std::string_view text, int base = 10) {
  std::string digits(text);
  std::erase(digits, '_');
  Number number{};
  const char* const end = std::next(digits.data(), std::ssize(digits));
  std::errc error{};
  if constexpr (std::is_integral_v<Number>) {
    error = std::from_chars(digits.data(), end, number, base).ec;
  } else {
    error = std::from_chars(digits.data(), end, number).ec;
  }
  if (error != std::errc{}) {
    ir::fail("this number is out of the range of 64 bits");
  }
  return number;
}

char unescape(std::string_view escape) {
  switch (escape[1]) {
    case 'n':
      return '\n';
    case 't':
      return '\t';
    case 'r':
      return '\r';
    case 'x':
      return static_cast<char>(read_number<int>(escape.substr(2), 16));
    default:
      return escape[1];
  }
}

}  // namespace

Value Interpreter::evaluate(const Node& node, const Naming& naming) {
  return at(node, [&] {
    Value value = evaluate_here(node, naming);
    charge(value.is<std::string>() ? weight(value) - 1 : 0);  // Strings are copied.
    return value;
  });
}

Value Interpreter::evaluate_here(const Node& node, const Naming& naming) {
  switch (node.kind) {
    case Syntax::name:
      return look_up(std::string(node.text));
    case Syntax::integer:
      return read_number<std::int64_t>(node.text);
    case Syntax::number:
      return read_number<double>(node.text);
    case Syntax::constant:
      return node.text == "none" ? Value() : Value(node.text == "true");
    case Syntax::characters:
      return std::string(node.text);
    case Syntax::escape:
      return std::string(1, unescape(node.text));
    case Syntax::string:
      return evaluate_string(node, naming.inner());
    case Syntax::list:
      return evaluate_list(node, naming.inner());
    case Syntax::map:
      return evaluate_map(node, naming.inner());
    case Syntax::postfix:
      return evaluate_postfix(node, naming);
    case Syntax::unary:
      return evaluate_unary(node, naming);
    case Syntax::arithmetic:
      return evaluate_arithmetic(node, naming);
    case Syntax::comparison:
      return evaluate_comparison(node, naming.inner());
    case Syntax::logical:
      return evaluate_logical(node, naming);
    case Syntax::conditional:
      return evaluate(node[holds(node[1], naming.inner()) ? 0 : 2], naming);
    default:
      throw InternalError("a statement was evaluated as an expression");
  }
}

Value Interpreter::evaluate_string(const Node& node, const Naming& naming) {
  std::string text;
  for (const Node& part : node.children) {
    const Value value = evaluate(part, naming);
    charge(weight(value));
    text += to_text(value);
  }
  return make_string(std::move(text));
}

Value Interpreter::evaluate_list(const Node& node, const Naming& naming) {
  auto list = std::make_shared<List>();
  for (const Node& item : node.children) {
    list->append(evaluate(item, naming));
  }
  return list;
}

Value Interpreter::evaluate_map(const Node& node, const Naming& naming) {
  auto map = std::make_shared<Map>();
  for (size_t index = 0; index < node.size(); index += 2) {
    const Value key = evaluate(node[index], naming);
    at(node[index], [&] { map->insert(key, evaluate(node[index + 1], naming)); });
  }
  return map;
}

Value Interpreter::evaluate_postfix(const Node& node, const Naming& naming) {
  const std::uint32_t first_new_layer = builder_->next_id();
  Value value = evaluate(node[0], naming.inner());
  if (node[1].kind == Syntax::arguments && !value.is_callable() && find_callee(node[0].text)) {
    ir::fail("'{}' is a variable here, {}, which hides the layer of that name; rename the variable",
             node[0].text, describe(value));
  }
  for (const Node& suffix : node.children | std::views::drop(1)) {
    if (suffix.kind == Syntax::arguments) {
      const bool is_last = &suffix == &node.children.back();
      value =
          call(value, prepare(value, suffix, place_of(node), is_last ? naming : naming.inner()));
    } else if (suffix.kind == Syntax::subscript) {
      value = at(suffix, [&] { return evaluate_subscript(value, suffix, naming.inner()); });
    } else {
      value = at(suffix, [&] { return member(value, std::string(suffix.text)); });
    }
  }
  // In `y = split(x, parts=2)[0]`, the call is y.split, and the part is y.
  const auto* layer = value.as<Layer>();
  if (layer != nullptr && layer->id() >= first_new_layer && naming.statement && naming.outermost &&
      node.children.back().kind == Syntax::subscript) {
    builder_->name(*layer, *naming.statement);
  }
  return value;
}

Value Interpreter::evaluate_subscript(const Value& container, const Node& node,
                                      const Naming& naming) {
  std::array<Value, 3> parts;
  size_t colons = 0;
  for (const Node& part : node.children) {
    if (part.kind != Syntax::symbol) {
      parts.at(colons) = evaluate(part, naming);
    } else if (++colons == parts.size()) {
      ir::fail("a slice has at most a start, a stop and a step");
    }
  }
  if (const auto* text = container.as<std::string>()) {
    charge(text->size());
  }
  if (colons == 0) {
    return item_at(container, parts[0]);
  }
  Value part = slice(container, parts[0], parts[1], parts[2]);
  charge(weight(part));
  return part;
}

Value Interpreter::evaluate_unary(const Node& node, const Naming& naming) {
  if (node[0].text == "not") {
    return !holds(node[1], naming.inner());
  }
  const bool negates = node[0].text == "-";
  Value operand = evaluate(node[1], negates ? naming.inner() : naming);
  if (!operand.number() && !operand.is<Layer>()) {
    ir::fail("'{}' does not work on {}", node[0].text, describe(operand));
  }
  if (!negates) {
    return operand;
  }
  if (operand.number()) {
    return arithmetic("*", operand, -1);
  }
  const Place place = place_of(node);
  return call_builtin("mul", {.place = place,
                              .label = naming.label("mul"),
                              .arguments = {{"a", operand, place}, {"b", -1, place}}});
}

Value Interpreter::evaluate_arithmetic(const Node& node, const Naming& naming) {
  Value value = evaluate(node[0], naming.inner());
  for (size_t index = 1; index < node.size(); index += 2) {
    const Value right = evaluate(node[index + 1], naming.inner());
    value = operate(node[index], value, right, index + 2 == node.size() ? naming : naming.inner());
  }
  return value;
}

Value Interpreter::operate(const Node& symbol, const Value& a, const Value& b,
                           const Naming& naming) {
  return at(symbol, [&] {
    const auto is_operand = [](const Value& value) { return value.number() || value.is<Layer>(); };
    const auto* layer = std::ranges::find(layer_operators, symbol.text, &LayerOperator::symbol);
    if (layer == layer_operators.end() || !is_operand(a) || !is_operand(b) ||
        (a.number() && b.number())) {
      Value result = arithmetic(symbol.text, a, b);
      charge(weight(result) - 1);
      return result;
    }
    const Place place = place_of(symbol);
    return call_builtin(std::string(layer->type),
                        {.place = place,
                         .label = naming.label(layer->type),
                         .arguments = {{"a", a, place}, {"b", b, place}}});
  });
}

Value Interpreter::evaluate_comparison(const Node& node, const Naming& naming) {
  Value left = evaluate(node[0], naming);
  for (size_t index = 1; index < node.size(); index += 2) {
    Value right = evaluate(node[index + 1], naming);
    const std::string_view op = node[index].text;
    const bool is_look_up = op.ends_with("in") && right.is<MapPtr>();
    charge(weight(left) + (is_look_up ? 0 : weight(right)));
    if (op.ends_with("in") && right.is<std::string>()) {
      charge(weight(left) * weight(right));
    }
    if (!at(node[index], [&] { return compare(op, left, right); })) {
      return false;
    }
    left = std::move(right);
  }
  return true;
}

// As in Python, the result is the operand that decides, so `size or 8` gives a default.
Value Interpreter::evaluate_logical(const Node& node, const Naming& naming) {
  const bool decides = node[1].text == "or";
  for (size_t index = 0; index + 1 < node.size(); index += 2) {
    Value operand = evaluate(node[index], naming.inner());
    if (at(node[index], [&] { return truth(operand); }) == decides) {
      return operand;
    }
  }
  return evaluate(node.children.back(), naming);
}

bool Interpreter::holds(const Node& condition, const Naming& naming) {
  return at(condition, [&] { return truth(evaluate(condition, naming)); });
}

}  // namespace netc::dsl
