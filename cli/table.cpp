#include "cli/table.h"

#include <algorithm>
#include <iostream>
#include <ranges>

#include "ir/messages.h"

namespace netc::cli {
namespace {

// One long cell should not push all the other rows apart.
constexpr size_t widest_column = 48;

// On a terminal, as std::format reckons it: from how much padding a field gets.
size_t width_of(const std::string& text) {
  return widest_column - (std::formatted_size("{:{}}", text, widest_column) - text.size());
}

}  // namespace

void print_table(const Table& rows) {
  std::vector<size_t> widths;
  for (const std::vector<std::string>& row : rows) {
    widths.resize(std::max(widths.size(), row.size()), 1);
    for (auto [width, cell] : std::views::zip(widths, row)) {
      width = std::max(width, width_of(cell));
    }
  }
  for (const std::vector<std::string>& row : rows) {
    std::string line;
    for (const auto& [width, cell] : std::views::zip(widths, row)) {
      line += ir::format("{:{}}  ", cell, width);
    }
    line.resize(line.find_last_not_of(' ') + 1);
    std::cout << line << '\n';
  }
}

}  // namespace netc::cli
