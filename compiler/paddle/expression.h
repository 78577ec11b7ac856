// Expressions of the .net language, as text to be laid out.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

// Values convert implicitly, so that a call reads much as the text that it makes.
// NOLINTBEGIN(*-explicit-constructor)

namespace netc::paddle {

class Expression {
 public:
  struct Argument;

  /// `none`, which a call leaves out.
  Expression() = default;
  /// Text as it is: a variable, a word or a formula.
  Expression(std::string text) : head_(std::move(text)) {}
  Expression(const char* text) : head_(text) {}
  Expression(bool value) : head_(value ? "true" : "false") {}
  Expression(std::int32_t value) : head_(std::to_string(value)) {}
  Expression(std::int64_t value) : head_(std::to_string(value)) {}
  Expression(float value);
  Expression(double value);

  static Expression call(std::string function, std::initializer_list<Argument> arguments);
  static Expression list(std::vector<Expression> items);

  /// Adds an argument to a call, unless it is `none` or the layer's default.
  Expression& with(std::string_view name, Expression value);
  /// Whether this is the call of a layer with that option.
  bool takes(std::string_view name) const;

  bool is_none() const { return head_ == "none"; }
  std::string text() const;
  /// As a statement that starts with `start`. Lines after the first are indented.
  std::vector<std::string> lines(std::string start, size_t width) const;

 private:
  enum class Kind : std::uint8_t { atom, call, list };

  std::string opening() const;
  std::string_view closing() const;
  void lay_out(std::vector<std::string>& lines, size_t indent, size_t width) const;

  Kind kind_ = Kind::atom;
  std::string label_;  ///< "size=", in a call.
  std::string head_ = "none";
  std::vector<Expression> items_;
};

struct Expression::Argument {
  std::string_view name;
  Expression value;
};

using Expressions = std::vector<Expression>;

inline Expression call(std::string function,
                       std::initializer_list<Expression::Argument> arguments) {
  return Expression::call(std::move(function), arguments);
}

/// `none` if there are no items.
template <class Range>
Expression list_of(const Range& items) {
  return items.empty() ? Expression() : Expression::list({items.begin(), items.end()});
}

/// A single item stands without brackets.
Expression one_or_more(Expressions items);
Expression string_literal(std::string_view text);

}  // namespace netc::paddle

// NOLINTEND(*-explicit-constructor)
