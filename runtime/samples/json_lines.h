// Samples and results as JSON Lines, a batch at a time.
#pragma once

#include <istream>
#include <memory>
#include <ostream>
#include <string>
#include <vector>

#include "netc/samples.h"
#include "runtime/formats/files.h"

namespace netc::runtime {

/// If `name` ends in .txt and the one input has a vocabulary, the lines may also be plain text.
std::unique_ptr<SampleReader> read_lines(std::shared_ptr<std::istream> stream, std::string name,
                                         std::vector<Port> ports);

std::unique_ptr<ResultWriter> write_json_lines(std::ostream& stream);
std::unique_ptr<ResultWriter> write_json_lines(const fs::path& file);

}  // namespace netc::runtime
