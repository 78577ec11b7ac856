// Where something was written, in a .net file or in C++.
#pragma once

#include <filesystem>
#include <optional>
#include <source_location>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "netc/error.h"

namespace netc::dsl {

/// The text of a .net file, without a byte order mark and with "\n" for every line end.
class SourceText {
 public:
  /// `folder` holds its imports and assets; a `std.*` module has none. Throws unless it is UTF-8.
  SourceText(std::string name, std::string_view text, std::optional<std::filesystem::path> folder);
  // Syntax trees and places point into it.
  SourceText(const SourceText&) = delete;
  SourceText& operator=(const SourceText&) = delete;

  const std::string& name() const { return name_; }
  std::string_view text() const { return text_; }
  const std::optional<std::filesystem::path>& folder() const { return folder_; }

  Location locate(const char* at) const;

 private:
  size_t characters_before(size_t offset) const;

  std::string name_;
  std::string text_;
  std::optional<std::filesystem::path> folder_;
  std::vector<size_t> line_starts_{0};
  /// The characters before each block of bytes, so that a column costs the same on any line.
  std::vector<size_t> block_starts_;
};

struct TextPlace {
  const SourceText* source;
  const char* at;
};

using Place = std::variant<std::source_location, TextPlace>;

Location locate(const Place& place);

/// The place of a call and of its arguments.
struct Site {
  Place place;
  std::vector<std::pair<std::string, Place>> arguments{};

  /// The call's own place, if that of the argument is not known.
  const Place& of(std::string_view argument) const;
};

bool starts_character(char byte);

}  // namespace netc::dsl
