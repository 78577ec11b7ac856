#include "compiler/paddle/config_file.h"

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/struct.pb.h>
#include <google/protobuf/text_format.h>
#include <google/protobuf/util/json_util.h>

#include <algorithm>
#include <fstream>
#include <sstream>
#include <system_error>

#include "ir/messages.h"
#include "netc/paddle.h"

namespace netc::paddle {
namespace {

namespace fs = std::filesystem;
namespace protobuf = google::protobuf;

std::string_view without_byte_order_mark(std::string_view text) {
  constexpr std::string_view mark = "\xEF\xBB\xBF";
  return text.substr(text.starts_with(mark) ? mark.size() : 0);
}

// Any layer in binary has the tag of its type, 0x12.
bool is_text(std::string_view bytes) {
  return std::ranges::none_of(bytes, [](unsigned char byte) {
    return byte < ' ' && !std::string_view("\t\r\n").contains(static_cast<char>(byte));
  });
}

class FirstError : public protobuf::io::ErrorCollector {
 public:
  void RecordError(int line, int column, absl::string_view message) override {
    if (text_.empty()) {
      text_ = ir::format("{}:{}: {}", line + 1, column + 1, std::string_view(message));
    }
  }
  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

template <class Message>
Message parse_text(std::string_view text, const fs::path& file) {
  constexpr int deepest_nesting = 64;
  FirstError error;
  protobuf::TextFormat::Parser parser;
  parser.AllowUnknownField(true);
  parser.SetRecursionLimit(deepest_nesting);
  parser.RecordErrorsTo(&error);
  Message message;
  if (!parser.ParseFromString(text, &message)) {
    ir::fail("{}:{}{}", file.string(), error.text(),
             file.extension() == ".py"
                 ? "\nThis is Python; import the ModelConfig that Paddle's parser makes of it."
                 : "");
  }
  return message;
}

ModelConfig parse_binary(std::string_view bytes, const fs::path& file) {
  if (TrainerConfig trainer;
      trainer.ParseFromString(bytes) && !trainer.model_config().layers().empty()) {
    return trainer.model_config();
  }
  ModelConfig config;
  if (!config.ParseFromString(bytes)) {
    ir::fail("{}: this is not a Paddle ModelConfig, or it is cut short", file.string());
  }
  return config;
}

ModelConfig parse_config(std::string_view bytes, const fs::path& file) {
  if (!is_text(bytes)) {
    return parse_binary(bytes, file);
  }
  const std::string_view text = without_byte_order_mark(bytes);
  auto config = parse_text<ModelConfig>(text, file);
  return config.layers().empty() ? parse_text<TrainerConfig>(text, file).model_config() : config;
}

}  // namespace

std::string read_file(const fs::path& file) {
  if (std::error_code ignored; fs::is_directory(file, ignored)) {
    ir::fail("cannot read '{}': it is a folder", file.string());
  }
  const std::ifstream stream(file, std::ios::binary);
  if (!stream) {
    ir::fail("cannot read '{}': {}", file.string(), std::generic_category().message(errno));
  }
  std::ostringstream bytes;
  bytes << stream.rdbuf();
  return std::move(bytes).str();
}

ModelConfig read_config(const fs::path& file) {
  ModelConfig config = parse_config(read_file(file), file);
  if (config.layers().empty()) {
    ir::fail("{}: this is not a Paddle ModelConfig: it has no layers", file.string());
  }
  return config;
}

}  // namespace netc::paddle

netc::PaddleInputTypes netc::read_paddle_input_types(const std::filesystem::path& file) {
  const std::string text = paddle::read_file(file);
  google::protobuf::Struct object;
  const auto status =
      google::protobuf::util::JsonStringToMessage(paddle::without_byte_order_mark(text), &object);
  const auto has_word = [](const auto& field) { return field.second.has_string_value(); };
  if (!status.ok() || !std::ranges::all_of(object.fields(), has_word)) {
    ir::fail(R"({}: types must be a JSON object such as {{"words": "integer_value_sequence"}}{}{})",
             file.string(), status.ok() ? "" : ": ", std::string_view(status.message()));
  }
  PaddleInputTypes types;
  for (const auto& [name, value] : object.fields()) {
    types.emplace(name, value.string_value());
  }
  return types;
}
