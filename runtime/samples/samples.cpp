#include "netc/samples.h"

#include <utility>

#include "ir/messages.h"
#include "runtime/samples/arrays.h"
#include "runtime/samples/json_lines.h"

namespace netc {

std::unique_ptr<SampleReader> SampleReader::open(const std::filesystem::path& file,
                                                 std::vector<Port> ports) {
  if (runtime::holds_arrays(file)) {
    return runtime::read_arrays(file, ports);
  }
  return runtime::read_lines(std::make_shared<std::ifstream>(runtime::open_file(file)), file,
                             std::move(ports));
}

std::unique_ptr<SampleReader> SampleReader::open(std::istream& stream, std::string name,
                                                 std::vector<Port> ports) {
  const std::shared_ptr<std::istream> borrowed(&stream, [](std::istream* /*stream*/) {});
  return runtime::read_lines(borrowed, std::move(name), std::move(ports));
}

std::optional<Inputs> SampleReader::next(std::int64_t count) {
  if (count < 1) {
    ir::fail("a batch must have at least 1 sample, but {} were asked for", count);
  }
  return read(count);
}

std::unique_ptr<ResultWriter> ResultWriter::open(const std::filesystem::path& file,
                                                 std::vector<Port> ports) {
  return runtime::holds_arrays(file) ? runtime::write_arrays(file, std::move(ports))
                                     : runtime::write_json_lines(file);
}

std::unique_ptr<ResultWriter> ResultWriter::open(std::ostream& stream) {
  return runtime::write_json_lines(stream);
}

}  // namespace netc
