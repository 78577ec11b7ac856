#include "runtime/formats/numpy.h"

#include <archive.h>
#include <archive_entry.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <clocale>
#include <memory>
#include <ranges>

#include "ir/messages.h"
#include "runtime/batches.h"
#include "runtime/formats/recognise.h"
#include "runtime/formats/scalars.h"

namespace netc::runtime {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr std::string_view npy_extension = ".npy";

std::string_view take(std::string_view& bytes, std::uint64_t count) {
  if (count > bytes.size()) {
    ir::fail("the array's header is cut short");
  }
  const std::string_view taken = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return taken;
}

// The header is a Python dictionary: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
std::string_view header_field(std::string_view header, std::string_view key,
                              std::string_view ends) {
  const size_t begin = header.find_first_not_of(":'( ", header.find(':', header.find(key)));
  if (begin == std::string_view::npos) {
    ir::fail("the array's header has no '{}'", key);
  }
  return header.substr(begin, header.find_first_of(ends, begin) - begin);
}

Shape parse_shape(std::string_view text) {
  Shape shape;
  while (!text.empty()) {
    const auto [end, error] = std::from_chars(text.begin(), text.end(), shape.emplace_back());
    if (error != std::errc{}) {
      ir::fail("the array's shape is not a list of whole numbers");
    }
    text = {end, text.end()};
    text.remove_prefix(std::min(text.find_first_not_of(", "), text.size()));
  }
  return shape;
}

Tensor parse_npy(std::string_view bytes) {
  if (!bytes.starts_with(magic)) {
    ir::fail("this is not a NumPy array");
  }
  const bool is_version_1 = take(bytes, magic.size() + 2)[magic.size()] == 1;
  const std::uint64_t length = from_little_endian(take(bytes, is_version_1 ? 2 : 4));
  const std::string_view header = take(bytes, length);
  const std::string_view type_name = header_field(header, "descr", "'");
  const ScalarType* type = numpy_type(type_name);
  if (type == nullptr) {
    ir::fail("the array's dtype is '{}', but netc reads little-endian floats and integers only",
             type_name);
  }
  Shape shape = parse_shape(header_field(header, "shape", ")"));
  if (bytes.size() != type->bytes_for(shape)) {
    ir::fail("an array of shape {} takes {} bytes, but there are {}", to_string(shape),
             type->bytes_for(shape), bytes.size());
  }
  if (header_field(header, "fortran_order", ", }") != "True") {
    return type->decode(bytes, shape);
  }
  std::ranges::reverse(shape);
  return transposed(type->decode(bytes, shape));
}

std::string npy_header(const Tensor& tensor) {
  constexpr size_t alignment = 64;
  constexpr size_t length_bytes = 2;
  const std::string start = std::string(magic) + '\1' + '\0';
  std::string header = ir::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                  scalar_type_of(tensor).numpy_name, ir::join(tensor.shape()),
                                  tensor.shape().size() == 1 ? "," : "");
  header.append(alignment - 1 - ((start.size() + length_bytes + header.size()) % alignment), ' ');
  header += '\n';
  return start + to_little_endian(header.size(), length_bytes) + header;
}

using Archive = std::unique_ptr<archive, int (*)(archive*)>;

// libarchive takes the names in an archive to be in the thread's locale.
class Utf8Locale {
 public:
  Utf8Locale() = default;
  Utf8Locale(const Utf8Locale&) = delete;
  Utf8Locale& operator=(const Utf8Locale&) = delete;
  ~Utf8Locale() { uselocale(previous_); }

 private:
  static locale_t utf8() {
    static const locale_t locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    return locale;
  }

  locale_t previous_ = uselocale(utf8());
};

// Returns `status` unless it reports a failure.
la_ssize_t checked(const Archive& zip, la_ssize_t status) {
  if (status < 0) {
    const char* reason = archive_error_string(zip.get());
    ir::fail("the .npz archive is not valid: {}", reason == nullptr ? "it is cut short" : reason);
  }
  return status;
}

std::string read_member(const Archive& zip) {
  std::string bytes;
  std::array<char, size_t{1} << 16U> block{};
  while (const auto count =
             checked(zip, archive_read_data(zip.get(), block.data(), block.size()))) {
    bytes.append(block.data(), static_cast<size_t>(count));
  }
  return bytes;
}

void write_member(const Archive& zip, const std::string& name, const Tensor& tensor) {
  const std::string header = npy_header(tensor);
  const std::string_view data = bytes_of(tensor);
  const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new(),
                                                                       archive_entry_free);
  archive_entry_set_pathname(entry.get(), ir::format("{}{}", name, npy_extension).c_str());
  archive_entry_set_mode(entry.get(), AE_IFREG | 0644);
  archive_entry_set_size(entry.get(), std::ssize(header) + std::ssize(data));
  checked(zip, archive_write_header(zip.get(), entry.get()));
  checked(zip, archive_write_data(zip.get(), header.data(), header.size()));
  // One call writes less than 2 GiB.
  for (const auto part : data | std::views::chunk(1 << 30)) {
    checked(zip, archive_write_data(zip.get(), part.data(), part.size()));
  }
}

la_ssize_t write_to_stream(archive* /*zip*/, void* stream, const void* data, size_t size) {
  const auto count = static_cast<std::streamsize>(size);
  static_cast<std::ostream*>(stream)->write(static_cast<const char*>(data), count);
  return count;  // The stream remembers a failure for its owner.
}

}  // namespace

Tensor read_npy(const fs::path& file) {
  const std::string bytes = read_file(file);
  refuse_other_format(bytes, file.string(), Format::npy);
  return at_place(file.string(), [&] { return parse_npy(bytes); });
}

void write_npy(const Tensor& tensor, std::ostream& out) {
  out << npy_header(tensor) << bytes_of(tensor);
}

NamedTensors read_npz(const fs::path& file, const NameFilter& wanted) {
  const std::string bytes = read_file(file);
  refuse_other_format(bytes, file.string(), Format::npz);
  const Utf8Locale locale;
  const Archive zip(archive_read_new(), archive_read_free);
  archive_read_support_format_zip_seekable(zip.get());
  return at_place(file.string(), [&] {
    checked(zip, archive_read_open_memory(zip.get(), bytes.data(), bytes.size()));
    NamedTensors tensors;
    archive_entry* entry = nullptr;
    while (checked(zip, archive_read_next_header(zip.get(), &entry)) != ARCHIVE_EOF) {
      const char* path = archive_entry_pathname(entry);
      const std::string member = path == nullptr ? "" : path;
      const std::string name = member.substr(0, member.size() - npy_extension.size());
      if (member.ends_with(npy_extension) && wanted(name)) {
        tensors[name] = at_place(member, [&] { return parse_npy(read_member(zip)); });
      }
    }
    return tensors;
  });
}

void write_npz(const NamedTensors& tensors, std::ostream& out) {
  const Utf8Locale locale;
  const Archive zip(archive_write_new(), archive_write_free);
  checked(zip, archive_write_set_format_zip(zip.get()));
  checked(zip, archive_write_zip_set_compression_store(zip.get()));
  checked(zip, archive_write_set_bytes_in_last_block(zip.get(), 1));
  checked(zip, archive_write_open(zip.get(), &out, nullptr, write_to_stream, nullptr));
  for (const auto& [name, tensor] : tensors) {
    write_member(zip, name, tensor);
  }
  checked(zip, archive_write_close(zip.get()));
}

}  // namespace netc::runtime
