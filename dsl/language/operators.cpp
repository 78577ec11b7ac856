#include "dsl/language/operators.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <compare>
#include <ranges>
#include <span>

#include "ir/messages.h"

namespace netc::dsl {
namespace {

using Integer = std::int64_t;

void check_overflow(bool overflowed) {
  if (overflowed) {
    ir::fail("the result does not fit in a 64-bit integer");
  }
}

Integer times(Integer a, Integer b) {
  check_overflow(__builtin_mul_overflow(a, b, &a));
  return a;
}

Integer power(Integer base, Integer exponent) {
  Integer result = 1;
  for (; exponent > 0; exponent /= 2) {
    result = exponent % 2 == 1 ? times(result, base) : result;
    base = exponent > 1 ? times(base, base) : base;
  }
  return result;
}

// Division rounds down, so a remainder has the sign of the divisor.
Integer divide(std::string_view op, Integer a, Integer b) {
  if (b == -1) {
    return op == "%" ? 0 : times(a, b);
  }
  const bool rounded_up = a % b != 0 && (a < 0) != (b < 0);
  return op == "%" ? (a % b) + (rounded_up ? b : 0) : (a / b) - (rounded_up ? 1 : 0);
}

Integer on_integers(std::string_view op, Integer a, Integer b) {
  if (op == "+" || op == "-") {
    check_overflow(op == "+" ? __builtin_add_overflow(a, b, &a) : __builtin_sub_overflow(a, b, &a));
    return a;
  }
  if (op == "*") {
    return times(a, b);
  }
  return op == "**" ? power(a, b) : divide(op, a, b);
}

double on_floats(std::string_view op, double a, double b) {
  if (op == "+" || op == "-") {
    return op == "+" ? a + b : a - b;
  }
  if (op == "*" || op == "/") {
    return op == "*" ? a * b : a / b;
  }
  if (op == "**") {
    return std::pow(a, b);
  }
  return op == "//" ? std::floor(a / b) : a - (b * std::floor(a / b));
}

Value on_numbers(std::string_view op, const Value& a, const Value& b) {
  if ((op == "/" || op == "//" || op == "%") && b.number() == 0.0) {
    ir::fail("division by zero");
  }
  const bool fractional = op == "/" || (op == "**" && b.number() < 0.0);
  if (a.is<Integer>() && b.is<Integer>() && !fractional) {
    return on_integers(op, std::get<Integer>(a), std::get<Integer>(b));
  }
  return finite(on_floats(op, *a.number(), *b.number()), op);
}

Value merged(const Map& a, const Map& b) {
  auto result = std::make_shared<Map>();
  for (const Value& key : a.keys().items()) {
    result->insert(key, *(b.find(key) != nullptr ? b : a).find(key));
  }
  for (const Value& key : b.keys().items()) {
    if (a.find(key) == nullptr) {
      result->insert(key, *b.find(key));
    }
  }
  return result;
}

Value repeated(const List& list, Integer count) {
  auto result = std::make_shared<List>();
  for (Integer round = 0; round < count && !list.items().empty(); ++round) {
    for (const Value& item : list.items()) {
      result->append(item);
    }
  }
  return result;
}

bool contains(const Value& container, const Value& item) {
  if (const auto* map = container.as<MapPtr>()) {
    return (*map)->find(item) != nullptr;
  }
  if (container.is<std::string>() && item.is<std::string>()) {
    return std::get<std::string>(container).contains(std::get<std::string>(item));
  }
  return std::ranges::any_of(items_of(container)->items(),
                             [&](const Value& other) { return equal(item, other); });
}

std::partial_ordering order(std::string_view op, const Value& a, const Value& b) {
  if (a.is<Integer>() && b.is<Integer>()) {
    return std::get<Integer>(a) <=> std::get<Integer>(b);
  }
  if (a.is<std::string>() && b.is<std::string>()) {
    return std::get<std::string>(a) <=> std::get<std::string>(b);
  }
  if (!a.number() || !b.number()) {
    ir::fail("'{}' compares two numbers or two strings, but got {} and {}", op, describe(a),
             describe(b));
  }
  return *a.number() <=> *b.number();
}

Integer as_index(const Value& index) {
  if (!index.is<Integer>()) {
    ir::fail("an index must be an integer, but is {}", describe(index));
  }
  return std::get<Integer>(index);
}

ListPtr indexable(const Value& container) {
  if (!container.is<ListPtr>() && !container.is<std::string>()) {
    ir::fail("{} cannot be indexed{}", describe(container),
             container.is<Layer>() ? "; use split to take part of its rows" : "");
  }
  return items_of(container);
}

}  // namespace

Value finite(double number, std::string_view operation) {
  if (!std::isfinite(number)) {
    ir::fail("the result of '{}' is not a finite number", operation);
  }
  return number;
}

Value arithmetic(std::string_view op, const Value& a, const Value& b) {
  if (a.number() && b.number()) {
    return on_numbers(op, a, b);
  }
  if (op == "+" && a.is<std::string>() && b.is<std::string>()) {
    return make_string(std::get<std::string>(a) + std::get<std::string>(b));
  }
  if (op == "+" && a.is<ListPtr>() && b.is<ListPtr>()) {
    return make_list(std::array{std::span(std::get<ListPtr>(a)->items()),
                                std::span(std::get<ListPtr>(b)->items())} |
                     std::views::join);
  }
  if (op == "+" && a.is<MapPtr>() && b.is<MapPtr>()) {
    return merged(*std::get<MapPtr>(a), *std::get<MapPtr>(b));
  }
  const auto [list, count] = a.is<ListPtr>() ? std::pair(&a, &b) : std::pair(&b, &a);
  if (op == "*" && list->is<ListPtr>() && count->is<Integer>()) {
    return repeated(*std::get<ListPtr>(*list), std::get<Integer>(*count));
  }
  ir::fail("'{}' does not work on {} and {}{}", op, describe(a), describe(b),
           op == "**" && a.is<Layer>() ? "; for layers, there are square, sqrt and power" : "");
}

bool compare(std::string_view op, const Value& a, const Value& b) {
  if (op == "==" || op == "!=") {
    return equal(a, b) == (op == "==");
  }
  if (op.ends_with("in")) {
    return contains(b, a) == (op == "in");
  }
  const std::partial_ordering ordering = order(op, a, b);
  if (std::is_eq(ordering)) {
    return op.ends_with('=');
  }
  return std::is_lt(ordering) == op.starts_with('<');
}

Value item_at(const Value& container, const Value& index) {
  if (const auto* map = container.as<MapPtr>()) {
    if (const Value* found = (*map)->find(index)) {
      return *found;
    }
    const auto keys =
        (*map)->keys().items() | std::views::transform(to_text) | std::ranges::to<std::vector>();
    ir::fail("this map has no key '{}'{}", to_text(index), ir::suggestion(to_text(index), keys));
  }
  const ListPtr list = indexable(container);
  const Integer size = std::ssize(list->items());
  const Integer position = as_index(index);
  if (position < -size || position >= size) {
    ir::fail("the index {} is out of range for {}", position, describe(container));
  }
  return list->items()[position < 0 ? position + size : position];
}

Value slice(const Value& container, const Value& start, const Value& stop, const Value& step) {
  const ListPtr list = indexable(container);
  const Integer size = std::ssize(list->items());
  const Integer stride = step.is_none() ? 1 : std::clamp(as_index(step), -size - 1, size + 1);
  if (stride == 0) {
    ir::fail("a slice's step must not be 0");
  }
  const Integer lowest = stride > 0 ? 0 : -1;
  const Integer highest = lowest + size;
  const auto bound = [&](const Value& given, Integer fallback) {
    if (given.is_none()) {
      return fallback;
    }
    const Integer position = as_index(given);
    return std::clamp(position < 0 ? position + size : position, lowest, highest);
  };
  const Integer end = bound(stop, stride > 0 ? highest : lowest);
  auto part = std::make_shared<List>();
  for (Integer at = bound(start, stride > 0 ? lowest : highest); (end - at) * stride > 0;
       at += stride) {
    part->append(list->items()[at]);
  }
  if (container.is<std::string>()) {
    return ir::join(part->items() | std::views::transform(to_text), "");
  }
  return part;
}

}  // namespace netc::dsl
