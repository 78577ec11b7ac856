#include <array>
#include <format>
#include <random>

#include "tests/engine/random_network.h"
#include "tests/engine/support.h"

namespace netc::test {
namespace {

// One statement that makes x{n + 1} from x{n}. Padding keeps every window inside any image.
std::string random_block(int index, std::mt19937& random) {
  const auto from = [&](int least, int most) {
    return least + static_cast<int>(random() % (most - least + 1));
  };
  const std::string x = std::format("x{}", index);
  const std::string act = std::array{"relu", "linear", "tanh"}.at(random() % 3);
  const std::string flag = random() % 2 == 0 ? "true" : "false";
  const int filters = from(1, 20);
  const int stride = from(1, 2);
  const std::string same = std::format(
      "img_conv(input={0}, filter_size=3, padding=1, num_filters={0}.shape[0], act=linear", x);
  const std::array blocks{
      std::format("img_conv(input={}, filter_size=3, filter_size_y=2, padding=2, dilation=2, "
                  "stride={}, num_filters={}, act={}, shared_biases={})",
                  x, stride, filters, act, flag),
      std::format("batch_norm(input=img_conv(input={}, filter_size=1, num_filters={}, act=linear, "
                  "bias_attr={}), act={})",
                  x, filters, flag, act),
      std::format("batch_norm(input={}, act={})", x, act),
      std::format("{}({}, bias_attr={}) + {})", act, same, flag, x),
      std::format("{} * sigmoid({}, groups={}.shape[0]))", x, same, x),
      std::format("concat(input=[{}, {})])", x, same),
      std::format("{0} * parameter(shape=[{0}.shape[0], 1, 1]) - 0.5", x),
      std::format("img_pool(input={}, pool_size=3, padding=1, stride={}, ceil_mode={})", x, stride,
                  flag),
      std::format(
          "img_pool(input={}, pool_size=2, padding=1, stride={}, pool_type=avg, exclude_mode={})",
          x, stride, flag),
  };
  return std::format("x{} = {}\n", index + 1, blocks.at(random() % blocks.size()));
}

}  // namespace

RandomCase random_image_case(std::uint32_t seed) {
  std::mt19937 random(seed);
  const auto from_one_to = [&](int most) { return 1 + static_cast<std::int64_t>(random() % most); };
  const Shape shape{from_one_to(7), from_one_to(5), from_one_to(12), from_one_to(12)};
  const std::int64_t size = shape[1] * shape[2] * shape[3];
  std::string network = std::format("x0 = data(type=dense_vector({}), height={}, width={})\n", size,
                                    shape[2], shape[3]);
  constexpr int blocks = 6;
  for (int index = 0; index < blocks; ++index) {
    network += random_block(index, random);
  }
  network += std::format("y = fc(input=x{}, size=7)\noutput y, x{}\n", blocks, from_one_to(blocks));
  return {.network = network,
          .inputs = {{"x0", Tensor(random_floats(shape[0] * size, random), shape)}}};
}

}  // namespace netc::test
