#pragma once

#include <stdexcept>
#include <string>
#include <vector>

namespace netc {

/// A place in a `.net` file or a C++ source file. Lines and columns start at 1.
struct Location {
  std::string file;
  int line = 0;
  int column = 0;           ///< In characters, not bytes.
  std::string source_line;  ///< Empty where the source is not at hand.
};

/// A fault in the caller's network, weights or data. `what()` is the whole report.
class Error : public std::runtime_error {
 public:
  /// `trail` is the place of the fault, then each call that led there.
  explicit Error(std::string message, std::vector<Location> trail = {});

  /// The cause alone, without the trail.
  const std::string& message() const { return message_; }
  const std::vector<Location>& trail() const { return trail_; }

 private:
  std::string message_;
  std::vector<Location> trail_;
};

/// A fault in netc itself.
class InternalError : public Error {
 public:
  explicit InternalError(const std::string& message) : Error("internal error: " + message) {}
};

}  // namespace netc
