// The only ways in which a network reads files.
#pragma once

#include <filesystem>
#include <string>

#include "dsl/place.h"

namespace netc::dsl {

/// Throws unless it is a readable file within the size limit.
std::string read_file(const std::filesystem::path& file);

/// The path of a file that `source` names. Throws if it is outside the folder of `source`.
std::filesystem::path neighbour_of(const SourceText& source, const std::filesystem::path& relative);

}  // namespace netc::dsl
