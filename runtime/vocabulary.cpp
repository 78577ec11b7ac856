#include "netc/vocabulary.h"

#include <simdjson.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "ir/messages.h"
#include "runtime/formats/files.h"

namespace netc {
namespace {

using Pieces = std::vector<std::string_view>;

constexpr std::string_view white_space = " \t\n\v\f\r";

std::string_view trim_end(std::string_view text, std::string_view characters = white_space) {
  return text.substr(0, text.find_last_not_of(characters) + 1);
}

std::string_view trim(std::string_view text) {
  return trim_end(text.substr(std::min(text.find_first_not_of(white_space), text.size())));
}

template <class Range>
Pieces pieces_of(Range&& parts) {
  Pieces pieces;
  for (const auto& part : std::forward<Range>(parts)) {
    pieces.emplace_back(part.begin(), part.end());
  }
  return pieces;
}

Pieces tokens_of_text(std::string_view text, std::string_view separator) {
  if (separator.empty()) {
    return pieces_of(text | std::views::chunk_by([](char /*before*/, char byte) {
                       return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U;
                     }));
  }
  Pieces tokens = separator == " "
                      ? pieces_of(text | std::views::chunk_by([](char /*before*/, char byte) {
                                    return !white_space.contains(byte);
                                  }))
                      : pieces_of(text | std::views::split(separator));
  std::ranges::transform(tokens, tokens.begin(), trim);
  std::erase(tokens, "");
  return tokens;
}

// Where nothing separates tokens, white space can be a token, or the start of one.
std::string_view token_of_line(std::string_view line, std::string_view separator) {
  if (!separator.empty()) {
    return trim(line);
  }
  const std::string_view whole = trim_end(line, "\r");
  return whole.size() == 1 ? whole : trim_end(line);
}

Pieces tokens_of_file(std::string_view contents, std::string_view separator) {
  Pieces tokens = pieces_of(runtime::without_byte_order_mark(contents) | std::views::split('\n'));
  for (std::string_view& token : tokens) {
    token = token_of_line(token, separator);
  }
  while (!tokens.empty() && tokens.back().empty()) {
    tokens.pop_back();
  }
  return tokens;
}

}  // namespace

Vocabulary::Vocabulary(std::string_view contents, Options options) : options_(std::move(options)) {
  for (const std::string_view token : tokens_of_file(contents, options_.separator)) {
    const size_t line = tokens_.size() + 1;
    if (!simdjson::validate_utf8(token) || token.contains('\0')) {
      ir::fail("{}:{}: the line is not UTF-8 text", options_.file, line);
    }
    if (token.contains('\r')) {
      ir::fail("{}:{}: lines must end in LF or CRLF, but one ends in CR", options_.file, line);
    }
    if (token.empty()) {
      ir::fail("{}:{}: the line is blank, but each line must hold a token", options_.file, line);
    }
    const auto [found, is_new] = ids_.emplace(token, tokens_.size());
    if (!is_new) {
      ir::fail("{}:{}: the token '{}' is already on line {}", options_.file, line, token,
               found->second + 1);
    }
    tokens_.emplace_back(token);
  }
  if (options_.unknown && !ids_.contains(*options_.unknown)) {
    ir::fail("{} lacks '{}', the token declared as unknown{}", options_.file, *options_.unknown,
             ir::suggestion(*options_.unknown, tokens_));
  }
}

std::int32_t Vocabulary::id_of(std::string_view token) const {
  if (const auto found = ids_.find(token); found != ids_.end()) {
    return found->second;
  }
  if (!options_.unknown) {
    ir::fail("the token '{}' is not in {}", token, options_.file);
  }
  return ids_.at(*options_.unknown);
}

std::vector<std::int32_t> Vocabulary::encode(std::string_view text) const {
  if (!simdjson::validate_utf8(text)) {
    ir::fail("the text is not UTF-8");
  }
  return tokens_of_text(text, options_.separator) |
         std::views::transform([&](std::string_view token) { return id_of(token); }) |
         std::ranges::to<std::vector>();
}

std::string Vocabulary::decode(std::span<const std::int32_t> ids) const {
  std::string text;
  for (const std::int32_t id : ids) {
    if (id < 0 || id >= std::ssize(tokens_)) {
      ir::fail("{} has no token with the id {}", options_.file, id);
    }
    if (!text.empty()) {
      text += options_.separator;
    }
    text += tokens_[static_cast<size_t>(id)];
  }
  return text;
}

}  // namespace netc
