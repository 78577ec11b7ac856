#include <array>
#include <random>

#include "ir/messages.h"
#include "tests/engine/random_network.h"
#include "tests/engine/support.h"

namespace netc::test {
namespace {

// One statement that makes x{n + 1} from x{n}. Padding keeps every window inside any image.
std::string random_block(int index, std::mt19937& random) {
  const auto from = [&](int least, int most) {
    return least + static_cast<int>(random() % (most - least + 1));
  };
  const std::string x = ir::format("x{}", index);
  const std::string act = std::array{"relu", "linear", "tanh"}.at(random() % 3);
  const std::string flag = random() % 2 == 0 ? "true" : "false";
  const int filters = from(1, 20);
  const int stride = from(1, 2);
  const std::string same = ir::format(
      "img_conv(input={0}, filter_size=3, padding=1, num_filters={0}.shape[0], act=linear", x);
  const std::array blocks{
      ir::format("img_conv(input={}, filter_size=3, filter_size_y=2, padding=2, dilation=2, "
                 "stride={}, num_filters={}, act={}, shared_biases={})",
                 x, stride, filters, act, flag),
      ir::format("batch_norm(input=img_conv(input={}, filter_size=1, num_filters={}, act=linear, "
                 "bias_attr={}), act={})",
                 x, filters, flag, act),
      ir::format("batch_norm(input={}, act={})", x, act),
      ir::format("{}({}, bias_attr={}) + {})", act, same, flag, x),
      ir::format("{} * sigmoid({}, groups={}.shape[0]))", x, same, x),
      ir::format("concat(input=[{}, {})])", x, same),
      ir::format("{0} * parameter(shape=[{0}.shape[0], 1, 1]) - 0.5", x),
      ir::format("img_pool(input={}, pool_size=3, padding=1, stride={}, ceil_mode={})", x, stride,
                 flag),
      ir::format(
          "img_pool(input={}, pool_size=2, padding=1, stride={}, pool_type=avg, exclude_mode={})",
          x, stride, flag),
      ir::format("batch_norm(img_conv({}, filter_size=3, padding=1, stride={}, num_filters={}, "
                 "trans=true, act=linear), act={})",
                 x, stride, filters, act),
      ir::format("{0} + img_conv({0}, filter_size=1, num_filters={0}.shape[0], trans=true, "
                 "act=linear, bias_attr={1})",
                 x, flag),
      ir::format(
          "img_conv({}, filter_size={}, stride={}, num_filters={}, trans=true, bias_attr={})", x,
          stride, stride, filters, flag),
      ir::format("rotate(pad({}, pad_c=[0, 1], pad_w=[{}, 1]))", x, stride),
      ir::format("img_cmrnorm(prelu({}, channel_shared={}), size={})", x, flag, filters),
      ir::format("bilinear_interp({}, out_size_x={}, out_size_y=5)", x, filters),
      ir::format("cross_channel_norm(maxout(concat([{0}, tanh({0})]), groups=2) + 2)", x),
  };
  return ir::format("x{} = {}\n", index + 1, blocks.at(random() % blocks.size()));
}

}  // namespace

RandomCase random_image_case(std::uint32_t seed) {
  std::mt19937 random(seed);
  const auto from_one_to = [&](int most) { return 1 + static_cast<std::int64_t>(random() % most); };
  const Shape shape{from_one_to(7), from_one_to(5), from_one_to(12), from_one_to(12)};
  const std::int64_t size = shape[1] * shape[2] * shape[3];
  std::string network = ir::format("x0 = data(type=dense_vector({}), height={}, width={})\n", size,
                                   shape[2], shape[3]);
  constexpr int blocks = 6;
  for (int index = 0; index < blocks; ++index) {
    network += random_block(index, random);
  }
  network += ir::format("y = fc(input=x{}, size=7)\noutput y, x{}\n", blocks, from_one_to(blocks));
  return {.network = network,
          .inputs = {{"x0", Tensor(random_floats(shape[0] * size, random), shape)}}};
}

}  // namespace netc::test
