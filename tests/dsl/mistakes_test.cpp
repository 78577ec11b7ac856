// Each mistakes/NAME.net must fail with exactly the message in NAME.txt. To add a case, write the
// .net file, run this test with NETC_UPDATE=1, and read the new message as a user would.
#include <doctest/doctest.h>

#include <cstdlib>
#include <fstream>

#include "dsl/files.h"
#include "netc/error.h"
#include "netc/source.h"
#include "tests/dsl/support.h"

namespace netc::test {
namespace {

namespace fs = std::filesystem;

// Paths are shown relative to the file's folder.
std::string report_for(const fs::path& file) {
  std::string report = "no error";
  try {
    load_network(file);
  } catch (const Error& error) {
    report = error.what();
  }
  const std::string folder = file.parent_path().lexically_normal() / "";
  for (size_t at = report.find(folder); at != std::string::npos; at = report.find(folder)) {
    report.erase(at, folder.size());
  }
  return report + '\n';
}

TEST_CASE("each mistake gets its whole message") {
  size_t cases = 0;
  for (const fs::path& file :
       fs::directory_iterator(fs::canonical(source_dir() / "tests/dsl/mistakes"))) {
    if (file.extension() != ".net") {
      continue;
    }
    ++cases;
    const std::string report = report_for(file);
    const fs::path expected = fs::path(file).replace_extension(".txt");
    if (std::getenv("NETC_UPDATE") != nullptr) {  // NOLINT(concurrency-mt-unsafe)
      std::ofstream(expected) << report;
    }
    CHECK(report == dsl::read_file(expected));
    CHECK(report.contains(": error: "));
  }
  CHECK(cases >= 40);
}

}  // namespace
}  // namespace netc::test
