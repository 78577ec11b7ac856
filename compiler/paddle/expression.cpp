#include "compiler/paddle/expression.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "ir/messages.h"
#include "ir/registry.h"

namespace netc::paddle {
namespace {

template <class Float>
std::string float_literal(Float value) {
  if (!std::isfinite(value)) {
    ir::fail("it has an option of {}, where a finite number must be", value);
  }
  const std::string text = ir::format("{}", value);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

const ir::FieldDefinition* find_field(std::string_view function, std::string_view name) {
  const ir::LayerDefinition* definition = ir::find_definition(function);
  if (definition == nullptr) {
    return nullptr;
  }
  const auto found = std::ranges::find(definition->fields, name, &ir::FieldDefinition::name);
  return found == definition->fields.end() ? nullptr : &*found;
}

Expression default_of(const ir::FieldDefinition& field) {
  return std::visit(
      []<class T>(const T& value) -> Expression {
        if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>) {
          return value;
        } else {
          return {};
        }
      },
      field.default_value);
}

}  // namespace

Expression::Expression(float value) : head_(float_literal(value)) {}

Expression::Expression(double value) : head_(float_literal(value)) {}

Expression Expression::call(std::string function, std::initializer_list<Argument> arguments) {
  Expression result(std::move(function));
  result.kind_ = Kind::call;
  for (const auto& [name, value] : arguments) {
    result.with(name, value);
  }
  return result;
}

Expression Expression::list(std::vector<Expression> items) {
  Expression result("");
  result.kind_ = Kind::list;
  result.items_ = std::move(items);
  return result;
}

Expression& Expression::with(std::string_view name, Expression value) {
  const ir::FieldDefinition* field = find_field(head_, name);
  const bool is_default =
      field != nullptr && value.kind_ == Kind::atom && value.head_ == default_of(*field).head_;
  if (!value.is_none() && !is_default) {
    value.label_ = name.empty() ? "" : ir::format("{}=", name);
    items_.push_back(std::move(value));
  }
  return *this;
}

bool Expression::takes(std::string_view name) const {
  return kind_ == Kind::call && find_field(head_, name) != nullptr;
}

std::string Expression::opening() const {
  constexpr std::array brackets{"", "(", "["};
  return label_ + head_ + brackets.at(static_cast<size_t>(kind_));
}

std::string_view Expression::closing() const {
  constexpr std::array brackets{"", ")", "]"};
  return brackets.at(static_cast<size_t>(kind_));
}

std::string Expression::text() const {
  std::string result = opening();
  for (const Expression& item : items_) {
    result += (&item == items_.data() ? "" : ", ") + item.text();
  }
  return result.append(closing());
}

// Items fill each line. One that is too long for a line of its own is broken in the same way.
void Expression::lay_out(std::vector<std::string>& lines, size_t indent, size_t width) const {
  constexpr size_t continuation = 4;
  constexpr size_t punctuation = 3;
  lines.back() += opening();
  bool follows_broken_item = false;
  for (const Expression& item : items_) {
    const bool is_first = &item == items_.data();
    const std::string text = item.text();
    const auto fits = [&] { return lines.back().size() + text.size() + punctuation <= width; };
    lines.back() += is_first ? "" : ",";
    if (!fits() || follows_broken_item) {
      lines.emplace_back(indent + continuation, ' ');
    } else if (!is_first) {
      lines.back() += ' ';
    }
    follows_broken_item = !fits();
    if (follows_broken_item) {
      item.lay_out(lines, indent + continuation, width);
    } else {
      lines.back() += text;
    }
  }
  lines.back() += closing();
}

std::vector<std::string> Expression::lines(std::string start, size_t width) const {
  std::vector<std::string> result{std::move(start)};
  lay_out(result, 0, width);
  return result;
}

Expression one_or_more(Expressions items) {
  return items.size() == 1 ? std::move(items.front()) : list_of(items);
}

Expression string_literal(std::string_view text) {
  std::string result = "\"";
  for (const char byte : text) {
    if (static_cast<unsigned char>(byte) < ' ') {
      result += ir::format("\\x{:02x}", int{byte});
    } else {
      result += std::string_view(R"("\{})").contains(byte) ? "\\" : "";
      result += byte;
    }
  }
  return result + '"';
}

}  // namespace netc::paddle
