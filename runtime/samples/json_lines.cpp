#include "runtime/samples/json_lines.h"

#include <optional>
#include <utility>

#include "ir/messages.h"
#include "runtime/formats/json_text.h"
#include "runtime/formats/recognise.h"
#include "runtime/samples/json_column.h"

namespace netc::runtime {
namespace {

constexpr std::string_view blanks = " \t\r";

bool opens_with(std::string_view line, std::string_view characters) {
  const size_t first = line.find_first_not_of(blanks);
  return first != std::string_view::npos && characters.contains(line[first]);
}

std::string explain(simdjson::error_code error, std::string_view line) {
  if (error == simdjson::UTF8_ERROR) {
    return "the line is not UTF-8 text";
  }
  if (error == simdjson::DEPTH_ERROR) {
    return "the line's lists nest too deeply";
  }
  if (!opens_with(line, "{[")) {
    return "the line is not a JSON object; plain text needs a .txt file, and one input with a "
           "vocabulary";
  }
  if (line.contains("NaN") || line.contains("Infinity")) {
    return "the line is not valid JSON, which has no NaN or Infinity";
  }
  const std::string fault = json_fault(line);
  return ir::format(
      "the line is not valid JSON: {}{}", fault.empty() ? simdjson::error_message(error) : fault,
      fault.contains("end of input") ? "; each sample must be one object on a line of its own"
                                     : "");
}

bool can_take_text(const std::vector<Port>& ports) {
  return ports.size() == 1 && ports.front().vocabulary && ports.front().type.level != Level::nested;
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

class LineReader : public SampleReader {
 public:
  LineReader(std::shared_ptr<std::istream> stream, std::string name, std::vector<Port> ports)
      : stream_(std::move(stream)),
        name_(std::move(name)),
        ports_(std::move(ports)),
        is_text_(has_extension(name_, ".txt") && can_take_text(ports_)) {}

  std::string place_of(std::int64_t sample) const override {
    return ir::format("{}:{}", name_, batch_lines_.at(sample));
  }

 private:
  std::optional<Inputs> read(std::int64_t count) override {
    // A batch without inputs counts as one sample.
    const std::int64_t limit = ports_.empty() ? 1 : count;
    std::vector<JsonColumn> columns(ports_.begin(), ports_.end());
    batch_lines_.clear();
    for (std::int64_t sample = 0; sample < limit && next_line(); ++sample) {
      batch_lines_.push_back(line_number_);
      at_place(place_of(sample),
               [&] { is_text_ ? columns.front().add_text(line_) : add_sample(columns); });
    }
    if (batch_lines_.empty()) {
      return std::nullopt;
    }
    Inputs batch;
    for (JsonColumn& column : columns) {
      const std::string& name = column.name();
      batch[name] = std::move(column).finish();
    }
    return batch;
  }

  // In text a blank line is a sample, so that the results stay in line with the file.
  bool next_line() {
    while (std::getline(*stream_, line_)) {
      trim_line();
      if (++line_number_ == 1) {
        refuse_other_format(line_, name_, Format::lines);
        is_text_ = is_text_ && !line_.starts_with(R"({")");
      }
      if (is_text_ || line_.find_first_not_of(blanks) != std::string::npos) {
        return true;
      }
    }
    if (stream_->bad()) {
      ir::fail("cannot read '{}' after line {}", name_, line_number_);
    }
    return false;
  }

  // Files that were joined may have a byte order mark on any line.
  void trim_line() {
    line_.erase(0, line_.size() - without_byte_order_mark(line_).size());
    if (line_.ends_with('\r')) {
      line_.pop_back();
    }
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
  bool is_text_;
  simdjson::dom::parser parser_;
  std::string line_;
  std::int64_t line_number_ = 0;
  std::vector<std::int64_t> batch_lines_;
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

std::unique_ptr<SampleReader> read_lines(std::shared_ptr<std::istream> stream, std::string name,
                                         std::vector<Port> ports) {
  return std::make_unique<LineReader>(std::move(stream), std::move(name), std::move(ports));
}

std::unique_ptr<ResultWriter> write_json_lines(std::ostream& stream) {
  return std::make_unique<StreamWriter>(stream);
}

std::unique_ptr<ResultWriter> write_json_lines(const fs::path& file) {
  return std::make_unique<FileWriter>(file);
}

}  // namespace netc::runtime
