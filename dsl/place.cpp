#include "dsl/place.h"

#include <utf8_validity.h>

#include <algorithm>

#include "dsl/bounds.h"
#include "ir/messages.h"

namespace netc::dsl {
namespace {

constexpr size_t block_bytes = 256;
constexpr size_t longest_line_shown = 1000;

size_t count_characters(std::string_view text) {
  return static_cast<size_t>(std::ranges::count_if(text, starts_character));
}

std::string normalised(std::string_view text) {
  constexpr std::string_view byte_order_mark = "\uFEFF";
  if (text.starts_with(byte_order_mark)) {
    text.remove_prefix(byte_order_mark.size());
  }
  std::string result;
  char previous = 0;
  for (const char byte : text) {
    if (byte != '\n' || previous != '\r') {
      result += byte == '\r' ? '\n' : byte;
    }
    previous = byte;
  }
  return result;
}

}  // namespace

bool starts_character(char byte) {
  return (static_cast<unsigned char>(byte) & 0xC0U) != 0x80U;
}

SourceText::SourceText(std::string name, std::string_view text,
                       std::optional<std::filesystem::path> folder)
    : name_(std::move(name)), folder_(std::move(folder)) {
  if (text.size() > max_file_bytes) {
    ir::fail("'{}' is larger than the limit of {} bytes", name_, max_file_bytes);
  }
  text_ = normalised(text);
  for (size_t end = text_.find('\n'); end != std::string::npos; end = text_.find('\n', end + 1)) {
    line_starts_.push_back(end + 1);
  }
  size_t characters = 0;
  for (size_t offset = 0; offset <= text_.size(); offset += block_bytes) {
    block_starts_.push_back(characters);
    characters += count_characters(this->text().substr(offset, block_bytes));
  }
  const size_t valid = std::min(utf8_range::SpanStructurallyValid(text_), text_.find('\0'));
  if (valid < text_.size()) {
    Location place = locate(&text_[valid]);
    place.source_line.clear();
    const std::string cause =
        text_[valid] == '\0' ? "this is a NUL byte" : "this is not UTF-8 text";
    throw Error(cause + "; save the file as UTF-8", {place});
  }
}

size_t SourceText::characters_before(size_t offset) const {
  const size_t rest = offset % block_bytes;
  return block_starts_[offset / block_bytes] + count_characters(text().substr(offset - rest, rest));
}

Location SourceText::locate(const char* at) const {
  const auto offset = static_cast<size_t>(at - text_.data());
  const auto next = std::ranges::upper_bound(line_starts_, offset);
  const size_t begin = *std::prev(next);
  const size_t length = (next == line_starts_.end() ? text_.size() : *next - 1) - begin;
  return {.file = name_,
          .line = static_cast<int>(next - line_starts_.begin()),
          .column = static_cast<int>(characters_before(offset) - characters_before(begin)) + 1,
          .source_line = length > longest_line_shown ? "" : text_.substr(begin, length)};
}

Location locate(const Place& place) {
  if (const auto* written = std::get_if<TextPlace>(&place)) {
    return written->source->locate(written->at);
  }
  const auto& where = std::get<std::source_location>(place);
  return {.file = where.file_name(),
          .line = static_cast<int>(where.line()),
          .column = static_cast<int>(where.column()),
          .source_line = ""};
}

const Place& Site::of(std::string_view argument) const {
  const auto found = std::ranges::find(arguments, argument, &std::pair<std::string, Place>::first);
  return found == arguments.end() ? place : found->second;
}

}  // namespace netc::dsl
