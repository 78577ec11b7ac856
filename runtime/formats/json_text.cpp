#include "runtime/formats/json_text.h"

#include <nlohmann/json.hpp>

#include <array>
#include <charconv>
#include <cmath>
#include <ranges>
#include <span>
#include <utility>
#include <vector>

namespace netc::runtime {
namespace {

template <class Items, class Append>
void append_list(const Items& items, std::string& text, const Append& append) {
  text += '[';
  std::string_view before;
  for (const auto& item : items) {
    text += std::exchange(before, ", ");
    append(item);
  }
  text += ']';
}

void append_item(const Tensor& tensor, size_t width, std::span<const Offsets> levels, size_t index,
                 std::string& text) {
  if (!levels.empty()) {
    append_list(std::views::iota(levels[0][index], levels[0][index + 1]), text, [&](int item) {
      append_item(tensor, width, levels.subspan(1), static_cast<size_t>(item), text);
    });
  } else if (tensor.element() == Element::i32) {
    text += std::to_string(tensor.ids()[index]);
  } else {
    append_list(tensor.values().subspan(index * width, width), text,
                [&](float value) { append_json(value, text); });
  }
}

void append_hypothesis(const Hypothesis& hypothesis, const Port& port, std::string& text) {
  text += R"({"ids": )";
  append_list(hypothesis.ids, text, [&](std::int32_t id) { text += std::to_string(id); });
  text += R"(, "score": )";
  append_json(hypothesis.score, text);
  if (port.vocabulary) {
    text += R"(, "text": )" + json_string(hypothesis.text);
  }
  text += '}';
}

void append_field(const Results& results, const Port& port, std::vector<std::string>& lines) {
  const std::string key = json_string(port.name) + ": ";
  for (std::string& line : lines) {
    line += line.empty() ? key : ", " + key;
  }
  if (!port.is_search()) {
    const Tensor& tensor = results[port.name];
    for (auto [sample, line] : std::views::enumerate(lines)) {
      append_json(tensor, port.type, sample, line);
    }
    return;
  }
  for (auto [hypotheses, line] : std::views::zip(results.hypotheses(port.name), lines)) {
    append_list(hypotheses, line,
                [&](const Hypothesis& hypothesis) { append_hypothesis(hypothesis, port, line); });
  }
}

}  // namespace

std::string json_string(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

void append_json(float value, std::string& text) {
  if (!std::isfinite(value)) {
    text += "null";
    return;
  }
  std::array<char, 32> buffer{};
  const std::string_view digits(buffer.data(),
                                std::to_chars(buffer.begin(), buffer.end(), value).ptr);
  text += digits;
  // Readers then take it for a float, and keep the sign of a zero.
  if (digits.find_first_of(".e") == std::string_view::npos) {
    text += ".0";
  }
}

void append_json(const Tensor& tensor, const Type& type, std::int64_t sample, std::string& text) {
  append_item(tensor, static_cast<size_t>(type.size()), tensor.offsets(),
              type.level == Level::shared ? 0 : static_cast<size_t>(sample), text);
}

std::string json_lines(const Results& results) {
  std::vector<std::string> lines(static_cast<size_t>(results.samples()));
  for (const Port& port : results.outputs()) {
    append_field(results, port, lines);
  }
  std::string text;
  for (const std::string& line : lines) {
    text += '{' + line + "}\n";
  }
  return text;
}

}  // namespace netc::runtime
