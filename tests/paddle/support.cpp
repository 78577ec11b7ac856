#include "tests/paddle/support.h"

#include <fstream>
#include <sstream>

#include "tests/reference/comparison.h"

namespace netc::testing {

fs::path recorded(const std::string& name) {
  return source_path("tests/data/paddle") / name;
}

Case::Case(const fs::path& folder) {
  for (const fs::path& file : fs::directory_iterator(folder)) {
    write(file.filename(), contents_of(file));
  }
}

void Case::edit(std::string_view from, std::string_view to, const std::string& file) const {
  std::string text = contents_of(*this / file);
  REQUIRE_MESSAGE(text.contains(from), std::string(from));
  for (size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
  write(file, text);
}

void Case::write_parameter(const std::string& name, const Floats& values, int format) const {
  const Ids header{format, sizeof(float), static_cast<int>(values.size()), 0};
  const auto bytes_of = [](const auto& words) {
    return std::string(reinterpret_cast<const char*>(words.data()), words.size() * 4);
  };
  fs::create_directory(*this / "params");
  write("params/" + name, bytes_of(header) + bytes_of(values));
}

std::string Case::files() const {
  return std::string(fs::exists(*this / "params.tar") ? " --params params.tar" : "") +
         (fs::exists(*this / "params") ? " --params params" : "") +
         (fs::exists(*this / "types.json") ? " --types types.json" : "");
}

Outcome Case::import(const std::string& arguments) const {
  return shell("netc import " + arguments);
}

std::string Case::refusal(const std::string& arguments) const {
  const std::vector<std::string> before = names();
  const Outcome outcome = import(arguments + " -o refused");
  CHECK(outcome.status == 1);
  CHECK(names() == before);
  return outcome.err;
}

std::string Case::difference(const std::string& arguments) const {
  const Outcome outcome = import(arguments + " -o bundle && netc run bundle --input input.jsonl");
  if (outcome.status != 0) {
    return "failed: " + outcome.err;
  }
  std::istringstream printed(outcome.out);
  if (const fs::path whole = *this / "expected.json"; fs::exists(whole)) {
    return first_difference(read_lines(printed), Json::array({Json::parse(contents_of(whole))}),
                            "");
  }
  std::ifstream expected(*this / "expected.jsonl");
  return first_difference(read_lines(printed), read_lines(expected), "samples");
}

}  // namespace netc::testing
