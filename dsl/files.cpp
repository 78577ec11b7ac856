#include "dsl/files.h"

#include <algorithm>
#include <fstream>
#include <system_error>

#include "dsl/bounds.h"
#include "ir/messages.h"

namespace netc::dsl {

namespace fs = std::filesystem;

std::string read_file(const fs::path& file) {
  std::error_code error;
  const std::uintmax_t size = fs::file_size(file, error);
  if (error) {
    ir::fail("cannot read '{}': {}", file.string(), error.message());
  }
  if (size > max_file_bytes) {
    ir::fail("'{}' is larger than the limit of {} bytes", file.string(), max_file_bytes);
  }
  std::string contents(size, '\0');
  std::ifstream stream(file, std::ios::binary);
  if (!stream.read(contents.data(), static_cast<std::streamsize>(size))) {
    ir::fail("cannot read '{}': {}", file.string(), std::generic_category().message(errno));
  }
  return contents;
}

fs::path neighbour_of(const SourceText& source, const fs::path& relative) {
  const std::optional<fs::path>& folder = source.folder();
  if (!folder) {
    ir::fail("{} has no folder from which to read '{}'", source.name(), relative.string());
  }
  // Real paths, so that a symbolic link does not lead out either.
  const auto real = [&](const fs::path& path) {
    std::error_code error;
    fs::path resolved = fs::weakly_canonical(fs::path(".") / path, error);
    if (error) {
      ir::fail("cannot read '{}': {}", relative.string(), error.message());
    }
    return resolved;
  };
  const fs::path file = *folder / relative;
  const fs::path inside = real(file).lexically_relative(real(*folder));
  if (relative.is_absolute() || inside.empty() || *inside.begin() == "..") {
    ir::fail("'{}' must be a relative path that stays in the folder of this file",
             relative.string());
  }
  return file;
}

}  // namespace netc::dsl
