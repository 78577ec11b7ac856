#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace netc {

/// Turns text into ids and back. A token's id is its line's number, counted from 0.
class Vocabulary {
 public:
  struct Options {
    std::string file;  ///< Its name in errors.
    /// What stands between tokens. " " means any white space, and "" single characters.
    std::string separator = " ";
    /// The token that stands for any other. Without it, other tokens are errors.
    std::optional<std::string> unknown{};
  };

  /// `contents` is UTF-8, with one token a line.
  Vocabulary(std::string_view contents, Options options);

  const std::vector<std::string>& tokens() const { return tokens_; }

  std::int32_t id_of(std::string_view token) const;
  std::vector<std::int32_t> encode(std::string_view text) const;
  std::string decode(std::span<const std::int32_t> ids) const;

 private:
  Options options_;
  std::vector<std::string> tokens_;
  std::map<std::string, std::int32_t, std::less<>> ids_;
};

}  // namespace netc
