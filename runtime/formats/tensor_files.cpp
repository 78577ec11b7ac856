#include "runtime/formats/tensor_files.h"

#include "runtime/formats/safetensors.h"

namespace netc {

NamedTensors runtime::read_tensors(const fs::path& file, const NameFilter& wanted) {
  if (has_extension(file, ".npz")) {
    return read_npz(file, wanted);
  }
  SafetensorsFile stored(file);
  NamedTensors tensors;
  for (const SafetensorsFile::Entry& entry : stored.entries()) {
    if (wanted(entry.name)) {
      tensors.emplace(entry.name, stored.read(entry));
    }
  }
  return tensors;
}

void runtime::write_tensors(const NamedTensors& tensors, const fs::path& file, std::ostream& out) {
  if (has_extension(file, ".npz")) {
    write_npz(tensors, out);
  } else {
    write_safetensors(tensors, {}, out);
  }
}

NamedTensors load_tensors(const std::filesystem::path& file) {
  return runtime::read_tensors(file, [](const std::string& /*name*/) { return true; });
}

void save_tensors(const NamedTensors& tensors, const std::filesystem::path& file) {
  runtime::OutputFile output(file);
  runtime::write_tensors(tensors, file, output.stream());
  output.commit();
}

}  // namespace netc
