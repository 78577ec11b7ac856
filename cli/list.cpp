#include <iostream>

#include "cli/commands.h"
#include "cli/table.h"
#include "netc/source.h"

namespace netc::cli {
namespace {

std::vector<Listing> listings_of(const ListCommand& options) {
  if (options.kind != "layers") {
    return (options.kind == "models" ? list_models : list_archs)(options.file);
  }
  if (options.file) {
    throw UsageError("only models and archs are listed from a file");
  }
  return list_layers();
}

}  // namespace

void list_command(const ListCommand& options) {
  if (options.markdown) {
    if (options.kind != "layers" || options.file) {
      throw UsageError("--markdown is for 'list layers' alone");
    }
    std::cout << layer_reference();
    return;
  }
  Table table;
  for (const auto& [name, summary] : listings_of(options)) {
    table.push_back({name, summary});
  }
  print_table(table);
}

}  // namespace netc::cli
