#include "compiler/paddle/checkpoint.h"

#include <archive.h>
#include <archive_entry.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <ranges>
#include <utility>

#include "compiler/paddle/config_file.h"
#include "compiler/paddle/places.h"

namespace netc::paddle {
namespace {

namespace fs = std::filesystem;

using Tensors = std::map<std::string, Tensor>;

/// What a parameter's values follow.
struct Header {
  enum class Format : std::int32_t { plain, mkldnn_out_in };

  Format format;
  std::uint32_t value_bytes;
  std::uint64_t count;
};

Header header_of(std::string_view bytes, std::int64_t wanted) {
  Header header{};
  if (bytes.size() < sizeof header) {
    ir::fail("it is cut short, at {} bytes", bytes.size());
  }
  std::memcpy(&header, bytes.data(), sizeof header);
  if ((header.format != Header::Format::plain && header.format != Header::Format::mkldnn_out_in) ||
      (header.value_bytes != sizeof(float) && header.value_bytes != sizeof(double))) {
    ir::fail("it does not start as a Paddle parameter does");
  }
  if (std::cmp_not_equal(header.count, wanted)) {
    ir::fail("it has {} values, but the config says {}", header.count, wanted);
  }
  if (const size_t size = sizeof header + header.count * header.value_bytes; bytes.size() != size) {
    ir::fail("it is {}: it has {} bytes, and its {} values need {}",
             bytes.size() < size ? "cut short" : "too long", bytes.size(), header.count, size);
  }
  return header;
}

template <class Stored>
std::vector<float> values_of(std::string_view bytes, const std::vector<Layout::Block>& transposed) {
  std::vector<float> values(bytes.size() / sizeof(Stored));
  size_t read = 0;
  const auto next = [&] {
    Stored value{};
    std::memcpy(&value, &bytes[read++ * sizeof value], sizeof value);
    return static_cast<float>(value);
  };
  if (transposed.empty()) {
    std::ranges::generate(values, next);
  }
  std::int64_t start = 0;
  for (const auto [rows, columns] : transposed) {
    for (std::int64_t row = 0; row < rows; ++row) {
      for (std::int64_t column = 0; column < columns; ++column) {
        values[start + column * rows + row] = next();
      }
    }
    start += rows * columns;
  }
  return values;
}

Tensor tensor_of(std::string_view bytes, Layout layout) {
  const Header header = header_of(bytes, element_count(layout.shape));
  if (header.format == Header::Format::mkldnn_out_in) {
    if (layout.transposed.size() != 1) {
      ir::fail("it is in MKL-DNN's layout, which only the weight of an fc can have");
    }
    layout.transposed.clear();
  }
  bytes.remove_prefix(sizeof header);
  return {header.value_bytes == sizeof(float) ? values_of<float>(bytes, layout.transposed)
                                              : values_of<double>(bytes, layout.transposed),
          layout.shape};
}

// A weight of the right size may still be that of a layer the other way round.
void check_dims(const std::string& bytes, const Recipe& recipe) {
  ParameterConfig stored;
  if (!stored.ParseFromString(bytes)) {
    ir::fail("its description is damaged");
  }
  const Shape dims(stored.dims().begin(), stored.dims().end());
  const auto proper = std::views::filter([](std::int64_t extent) { return extent != 1; });
  if (!dims.empty() && !recipe.source_dims.empty() &&
      !std::ranges::equal(dims | proper, recipe.source_dims | proper)) {
    ir::fail("it is {}, but the config says {}", to_string(dims), to_string(recipe.source_dims));
  }
}

std::string place_of(const Recipe& recipe) {
  return ir::format("parameter '{}' of {}", recipe.source, recipe.layer);
}

Tensors read_folder(const fs::path& folder, const Recipes& recipes) {
  Tensors tensors;
  for (const auto& [name, recipe] : recipes) {
    const fs::path relative(recipe.source);
    if (relative.is_absolute() || std::ranges::contains(relative, "..")) {
      ir::fail("{}: {}: its name leads out of the folder", folder.string(), place_of(recipe));
    }
    const fs::path file = folder / relative;
    if (std::error_code ignored; !fs::exists(file, ignored)) {
      ir::fail("{}: {} is missing", folder.string(), place_of(recipe));
    }
    const Layout& layout = recipe.layout;
    tensors[name] = at_place(ir::format("{}: {}", file.string(), place_of(recipe)),
                             [&] { return tensor_of(read_file(file), layout); });
  }
  return tensors;
}

// Paddle's archives lack their closing blocks, so one that is cut between members looks whole.
class TarReader {
 public:
  explicit TarReader(const Recipes& recipes) : recipes_(&recipes) {
    for (const auto& [name, recipe] : recipes) {
      users_.emplace(recipe.source, name);
    }
    archive_read_support_filter_gzip(tar_.get());
    archive_read_support_format_tar(tar_.get());
  }

  Tensors read(const fs::path& file) && {
    constexpr size_t block_bytes = 1 << 16;
    int status = archive_read_open_filename(tar_.get(), file.c_str(), block_bytes);
    for (archive_entry* entry = nullptr; is_fine(status);) {
      status = archive_read_next_header(tar_.get(), &entry);
      if (is_fine(status) && archive_entry_pathname(entry) != nullptr) {
        read_member(archive_entry_pathname(entry));
      }
    }
    const std::string damage = status == ARCHIVE_EOF ? "" : this->damage();
    for (const auto& [name, recipe] : *recipes_) {
      if (!tensors_.contains(name)) {
        ir::fail("{} is missing{}{}", place_of(recipe), damage.empty() ? "" : ": ", damage);
      }
    }
    if (!damage.empty()) {
      ir::fail("{}{}", last_place_.empty() ? "" : ir::format("after {}: ", last_place_), damage);
    }
    return std::move(tensors_);
  }

 private:
  static bool is_fine(int status) { return status == ARCHIVE_OK || status == ARCHIVE_WARN; }

  std::string damage() const {
    const char* reason = archive_error_string(tar_.get());
    return ir::format("the file is cut short, or is no tar archive{}",
                      reason == nullptr ? "" : ir::format(" ({})", reason));
  }

  std::string member_bytes() const {
    std::string bytes;
    std::array<char, 1 << 16> block{};
    while (const la_ssize_t count = archive_read_data(tar_.get(), block.data(), block.size())) {
      if (count < 0) {
        throw Error(damage());
      }
      bytes.append(block.data(), count);
    }
    return bytes;
  }

  // An archive that was made of a folder has that folder before each name.
  std::string parameter_of(std::string member) const {
    while (!users_.contains(member) && member.contains('/')) {
      member.erase(0, member.find('/') + 1);
    }
    return member;
  }

  void read_member(const std::string& member) {
    constexpr std::string_view suffix = ".protobuf";
    const bool describes = member.ends_with(suffix) && !users_.contains(parameter_of(member));
    const auto users = users_.equal_range(
        parameter_of(member.substr(0, member.size() - (describes ? suffix.size() : 0))));
    if (users.first == users.second) {
      return;
    }
    last_place_ = place_of(recipes_->at(users.first->second));
    at_place(last_place_, [&] {
      const std::string bytes = member_bytes();
      for (const auto& [source, name] : std::ranges::subrange(users.first, users.second)) {
        if (describes) {
          check_dims(bytes, recipes_->at(name));
        } else if (!tensors_.emplace(name, tensor_of(bytes, recipes_->at(name).layout)).second) {
          ir::fail("the archive holds it twice");
        }
      }
    });
  }

  const Recipes* recipes_;
  std::multimap<std::string, std::string> users_;  ///< netc's names for each of Paddle's.
  std::unique_ptr<archive, int (*)(archive*)> tar_{archive_read_new(), archive_read_free};
  Tensors tensors_;
  std::string last_place_;
};

}  // namespace

Tensors read_checkpoint(const fs::path& path, const Recipes& recipes) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (error) {
    ir::fail("cannot read '{}': {}", path.string(), error.message());
  }
  if (fs::is_directory(status)) {
    return read_folder(path, recipes);
  }
  return at_place(path.string(), [&] { return TarReader(recipes).read(path); });
}

}  // namespace netc::paddle
