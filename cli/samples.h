// The samples that a command line names.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "netc/samples.h"

namespace netc::cli {

/// Whether an argument of `run` is a file of samples, and not a text.
bool names_samples(const std::string& argument);

/// `input` is a file, or `standard_stream`.
std::unique_ptr<SampleReader> open_samples(const std::string& input, std::vector<Port> ports);

/// The options of a run whose errors name a sample by its place. The reader must outlive them.
RunOptions run_options(const std::vector<std::string>& outputs, const SampleReader* reader);

struct Batch {
  Inputs inputs;
  std::unique_ptr<SampleReader> reader;  ///< Null if there was no file.
};

/// All the samples as one batch. Without `input`, the outputs must need none.
Batch read_batch(const std::string& input, std::vector<Port> ports);

}  // namespace netc::cli
