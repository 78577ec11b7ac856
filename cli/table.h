#pragma once

#include <string>
#include <vector>

namespace netc::cli {

using Table = std::vector<std::vector<std::string>>;

/// Prints the rows to standard output, in columns that are aligned to the left.
void print_table(const Table& rows);

}  // namespace netc::cli
