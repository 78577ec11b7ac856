#include "runtime/samples/json_lines.h"

#include <optional>
#include <utility>

#include "ir/messages.h"
#include "runtime/formats/json_text.h"
#include "runtime/samples/json_column.h"

namespace netc::runtime {
namespace {

std::string_view explain(simdjson::error_code error, std::string_view line) {
  if (line.contains("NaN") || line.contains("Infinity")) {
    return "the line is not valid JSON, which has no NaN or Infinity";
  }
  switch (error) {
    case simdjson::UTF8_ERROR:
      return "the line is not UTF-8 text";
    case simdjson::NUMBER_ERROR:
    case simdjson::BIGINT_ERROR:
      return "the line holds a number that is malformed or too large";
    case simdjson::DEPTH_ERROR:
      return "the line's lists nest too deeply";
    default:
      return "the line is not valid JSON: each sample must be one object on a line of its own";
  }
}

simdjson::dom::element field_of(simdjson::dom::object sample, const std::string& name) {
  std::optional<simdjson::dom::element> found;
  for (const auto& [key, value] : sample) {
    if (key == name && std::exchange(found, value)) {
      ir::fail("the sample has the field '{}' twice", name);
    }
  }
  if (!found) {
    std::vector<std::string> keys;
    for (const auto& field : sample) {
      keys.emplace_back(field.key);
    }
    ir::fail("the sample has no field '{}'{}", name,
             keys.empty() ? "" : ir::format("; it has '{}'", ir::join(keys, "', '")));
  }
  return *found;
}

class JsonReader : public SampleReader {
 public:
  JsonReader(std::shared_ptr<std::istream> stream, std::string name, std::vector<Port> ports)
      : stream_(std::move(stream)), name_(std::move(name)), ports_(std::move(ports)) {}

 private:
  std::optional<Inputs> read(std::int64_t count) override {
    // A batch without inputs counts as one sample.
    const std::int64_t limit = ports_.empty() ? 1 : count;
    std::vector<JsonColumn> columns(ports_.begin(), ports_.end());
    std::int64_t samples = 0;
    for (; samples < limit && next_line(); ++samples) {
      at_place(ir::format("{}:{}", name_, line_number_), [&] { add_sample(columns); });
    }
    if (samples == 0) {
      return std::nullopt;
    }
    Inputs batch;
    for (JsonColumn& column : columns) {
      const std::string& name = column.name();
      batch[name] = std::move(column).finish();
    }
    return batch;
  }

  // Skips blank lines. Files that were joined may have a byte order mark on any line.
  bool next_line() {
    while (std::getline(*stream_, line_)) {
      ++line_number_;
      line_.erase(0, line_.size() - without_byte_order_mark(line_).size());
      if (line_.find_first_not_of(" \t\r") != std::string::npos) {
        return true;
      }
    }
    if (stream_->bad()) {
      ir::fail("cannot read '{}' after line {}", name_, line_number_);
    }
    return false;
  }

  void add_sample(std::vector<JsonColumn>& columns) {
    simdjson::dom::element sample;
    if (const simdjson::error_code error = parser_.parse(line_).get(sample)) {
      ir::fail("{}", explain(error, line_));
    }
    if (!sample.is_object()) {
      ir::fail("expected an object with a field for each data layer, but got {}", kind_of(sample));
    }
    for (JsonColumn& column : columns) {
      column.add_sample(field_of(sample, column.name()));
    }
  }

  std::shared_ptr<std::istream> stream_;
  std::string name_;
  std::vector<Port> ports_;
  simdjson::dom::parser parser_;
  std::string line_;
  std::int64_t line_number_ = 0;
};

class StreamWriter : public ResultWriter {
 public:
  explicit StreamWriter(std::ostream& stream) : stream_(&stream) {}

  // Flushes, since a program at the other end of a pipe may wait for these results.
  void write(const Results& results) override {
    if (!(*stream_ << json_lines(results) << std::flush)) {
      ir::fail("cannot write the results");
    }
  }

  void finish() override {}

 private:
  std::ostream* stream_;
};

class FileWriter : public ResultWriter {
 public:
  explicit FileWriter(const fs::path& file) : output_(file) {}

  void write(const Results& results) override { output_.stream() << json_lines(results); }
  void finish() override { output_.commit(); }

 private:
  OutputFile output_;
};

}  // namespace

std::unique_ptr<SampleReader> read_json_lines(std::shared_ptr<std::istream> stream,
                                              std::string name, std::vector<Port> ports) {
  return std::make_unique<JsonReader>(std::move(stream), std::move(name), std::move(ports));
}

std::unique_ptr<ResultWriter> write_json_lines(std::ostream& stream) {
  return std::make_unique<StreamWriter>(stream);
}

std::unique_ptr<ResultWriter> write_json_lines(const fs::path& file) {
  return std::make_unique<FileWriter>(file);
}

}  // namespace netc::runtime
