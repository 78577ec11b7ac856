#include "netc/error.h"

#include <ranges>
#include <utility>

#include "ir/messages.h"

namespace netc {
namespace {

bool starts_character(char byte) {
  return (static_cast<unsigned char>(byte) & 0xC0U) != 0x80U;
}

// Tabs are kept, so that the caret lines up at any tab width.
std::string caret_line(const Location& place) {
  std::string line;
  for (const char byte : place.source_line | std::views::filter(starts_character) |
                             std::views::take(std::max(place.column - 1, 0))) {
    line += byte == '\t' ? '\t' : ' ';
  }
  return line + '^';
}

std::string describe(const Location& place, const std::string& remark) {
  std::string text = ir::format("{}:{}:{}: {}", place.file, place.line, place.column, remark);
  if (!place.source_line.empty()) {
    text += ir::format("\n{:5} | {}\n      | {}", place.line, place.source_line, caret_line(place));
  }
  return text;
}

std::string report(const std::string& message, const std::vector<Location>& trail) {
  if (trail.empty()) {
    return message;
  }
  std::string text = describe(trail.front(), "error: " + message);
  for (const Location& caller : trail | std::views::drop(1)) {
    text += '\n' + describe(caller, "note: called from here");
  }
  return text;
}

}  // namespace

Error::Error(std::string message, std::vector<Location> trail)
    : std::runtime_error(report(message, trail)),
      message_(std::move(message)),
      trail_(std::move(trail)) {}

}  // namespace netc
