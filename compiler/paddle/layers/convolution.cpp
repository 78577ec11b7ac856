// Layers that slide a window over an image or a volume.
#include "compiler/paddle/layers/convolution.h"

#include <array>
#include <limits>

namespace netc::paddle {
namespace {

// A `_y` option, which is written only where it differs.
Expression unless_equal(std::int64_t y, std::int64_t x) {
  return y == x ? Expression() : y;
}

// One number, or Paddle's x, y, z.
Expression triple(std::int64_t x, std::int64_t y, std::int64_t z) {
  return x == y && y == z ? x : list_of(Shape{x, y, z});
}

Expression img_conv(Translation& layer) {
  const LayerConfig& config = layer.config();
  const Convolution convolution(layer.link(0).conv_conf(), config.num_filters(),
                                config.type().ends_with("convt"));
  const Shape input = layer.extents(convolution.input_extents());
  layer.result().shape = convolution.output_extents(input);
  return convolution.described(call("img_conv", {{"input", layer.input_as(0, input)}}))
      .with("shared_biases", config.shared_biases() || !config.has_bias_parameter_name())
      .with("param_attr", layer.weight(0, convolution.filter()));
}

// Transposed, each group's filters are [filters, z, y, x, channels] in Paddle.
Layout volume_filter(const ConvConfig& conv, std::int64_t filters, bool transposed) {
  const std::int64_t groups = positive(conv.groups(), "groups");
  const std::int64_t channels = conv.channels();
  const Shape window{conv.filter_size_z(), conv.filter_size_y(), conv.filter_size()};
  if (!transposed) {
    return {{filters, channels / groups, window[0], window[1], window[2]}};
  }
  if (channels % groups != 0 || conv.filter_channels() != channels / groups) {
    ir::fail(
        "it has {} channels and {} filters, but Paddle sized its weight as if the two were equal, "
        "so it does not connect them all",
        channels, filters);
  }
  const Layout::Block group{filters / groups * element_count(window), channels / groups};
  return {{channels, filters / groups, window[0], window[1], window[2]},
          std::vector(groups, group)};
}

Expression img_conv3d(Translation& layer) {
  const LayerConfig& config = layer.config();
  const ConvConfig& conv = layer.link(0).conv_conf();
  const bool transposed = config.type() == "deconv3d";
  Shape input{0, conv.img_size_z(), conv.img_size_y(), conv.img_size()};
  Shape output{0, conv.output_z(), conv.output_y(), conv.output_x()};
  if (transposed) {
    std::swap(input, output);
  }
  input[0] = conv.channels();
  output[0] = config.num_filters();
  layer.result().shape = output;
  return call(
      "img_conv3d",
      {{"input", layer.input_as(0, input)},
       {"filter_size", triple(conv.filter_size(), conv.filter_size_y(), conv.filter_size_z())},
       {"num_filters", config.num_filters()},
       {"groups", conv.groups()},
       {"stride", triple(conv.stride(), conv.stride_y(), conv.stride_z())},
       {"padding", triple(conv.padding(), conv.padding_y(), conv.padding_z())},
       {"shared_biases", config.shared_biases() || !config.has_bias_parameter_name()},
       {"trans", transposed},
       {"param_attr", layer.weight(0, volume_filter(conv, config.num_filters(), transposed))}});
}

struct PoolAxis {
  std::int64_t input;
  std::int64_t window;
  std::int64_t stride;
  std::int64_t padding;
  std::int64_t output;

  std::int64_t extent(std::int64_t length, bool round_up) const {
    return (length + 2 * padding - window + (round_up ? stride - 1 : 0)) /
               positive(stride, "stride") +
           1;
  }
};

PoolAxis x_axis(const PoolConfig& pool) {
  return {pool.img_size(), pool.size_x(), pool.stride(), pool.padding(), pool.output_x()};
}

PoolAxis y_axis(const PoolConfig& pool) {
  return {pool.has_img_size_y() ? pool.img_size_y() : pool.img_size(),
          pool.has_size_y() ? pool.size_y() : pool.size_x(),
          pool.has_stride_y() ? pool.stride_y() : pool.stride(),
          pool.has_padding_y() ? pool.padding_y() : pool.padding(),
          pool.has_output_y() ? pool.output_y() : pool.output_x()};
}

struct Pooled {
  Expression input;
  bool ceil_mode = true;
  bool has_empty_window = false;
};

// `ceil_mode` has no field: only the output's extents show it.
Pooled pooled_over(Translation& layer, const std::vector<PoolAxis>& axes) {
  const PoolConfig& pool = layer.link(0).pool_conf();
  Shape input{pool.channels()};
  bool ceil_mode = true;
  for (const PoolAxis& axis : axes) {
    input.push_back(axis.input);
    if (axis.output != axis.extent(axis.input, true)) {
      ceil_mode = false;
      if (axis.output != axis.extent(axis.input, false)) {
        ir::fail("its windows do not make {} outputs of {} pixels", axis.output, axis.input);
      }
    }
  }
  if (!ceil_mode && !pool.pool_type().starts_with("cudnn") &&
      layer.config().type() != "mkldnn_pool") {
    layer.workspace().meet_quirk(
        "it asks for ceil_mode=false, but Paddle's engine rounded the extents up all the same, and "
        "made more outputs than the config says");
  }
  input = layer.extents(input);
  Shape& output = layer.result().shape = {pool.channels()};
  bool has_empty_window = false;
  for (const PoolAxis& axis : axes) {
    const std::int64_t length = input[output.size()];
    output.push_back(axis.extent(length, ceil_mode));
    const std::int64_t last_start = ((output.back() - 1) * axis.stride) - axis.padding;
    has_empty_window = has_empty_window || axis.padding >= axis.window || last_start >= length;
  }
  return {layer.input_as(0, input), ceil_mode, has_empty_window};
}

// Paddle's maximum of a window outside the image was the lowest float. Pooling ones finds those.
template <class Pool>
Expression lowest_where_empty(const Expression& input, const Pool& pool) {
  constexpr float highest = std::numeric_limits<float>::max();
  const Expression ones =
      call("slope_intercept", {{"input", input}, {"slope", 0}, {"intercept", 1}});
  const Expression floor =
      call("slope_intercept",
           {{"input", pool(ones)}, {"slope", double{highest}}, {"intercept", -double{highest}}});
  return call("addto", {{"input", Expression::list({pool(input), floor})}});
}

const char* pooling_word(const std::string& type) {
  if (type == "max-projection" || type == "max" || type == "cudnn-max-pool") {
    return "max";
  }
  if (type == "avg-projection" || type == "avg" || type.starts_with("cudnn-avg")) {
    return "avg";
  }
  if (type != "max-pool-with-mask") {
    ir::fail("Paddle has no pool_type '{}'", type);
  }
  return "max_with_mask";
}

Expression img_pool(Translation& layer) {
  const PoolConfig& pool = layer.link(0).pool_conf();
  const PoolAxis x = x_axis(pool);
  const PoolAxis y = y_axis(pool);
  const auto [input, ceil_mode, has_empty_window] = pooled_over(layer, {y, x});
  const std::string type = pooling_word(pool.pool_type());
  const bool counts_padding = !pool.exclude_mode() || pool.pool_type().contains("incl-pad");
  const auto pooled = [&](const Expression& image) {
    return call("img_pool", {{"input", image},
                             {"pool_size", x.window},
                             {"pool_size_y", unless_equal(y.window, x.window)},
                             {"pool_type", type},
                             {"stride", x.stride},
                             {"stride_y", unless_equal(y.stride, x.stride)},
                             {"padding", x.padding},
                             {"padding_y", unless_equal(y.padding, x.padding)},
                             {"ceil_mode", ceil_mode},
                             {"exclude_mode", type != "avg" || !counts_padding}});
  };
  Expression value =
      type == "max" && has_empty_window ? lowest_where_empty(input, pooled) : pooled(input);
  if (type != "max_with_mask" || layer.workspace().intended) {
    return value;
  }
  // With a mask, Paddle's running maximum started at 0.
  layer.result().with_secondary_outputs = layer.define("with_mask", value);
  return call("relu", {{"input", layer.result().with_secondary_outputs}});
}

Expression img_pool3d(Translation& layer) {
  const PoolConfig& pool = layer.link(0).pool_conf();
  const PoolAxis x = x_axis(pool);
  const PoolAxis y = y_axis(pool);
  const PoolAxis z{pool.img_size_z(), pool.size_z(), pool.stride_z(), pool.padding_z(),
                   pool.output_z()};
  const auto [input, ceil_mode, has_empty_window] = pooled_over(layer, {z, y, x});
  const std::string type = pooling_word(pool.pool_type());
  const auto pooled = [&](const Expression& volume) {
    return call("img_pool3d", {{"input", volume},
                               {"pool_size", triple(x.window, y.window, z.window)},
                               {"pool_type", type},
                               {"stride", triple(x.stride, y.stride, z.stride)},
                               {"padding", triple(x.padding, y.padding, z.padding)},
                               {"ceil_mode", ceil_mode}});
  };
  return type == "max" && has_empty_window ? lowest_where_empty(input, pooled) : pooled(input);
}

Expression spp(Translation& layer) {
  const SppConfig& config = layer.link(0).spp_conf();
  return call("spp", {{"input", layer.input_as(0, layer.extents(extents_in(config.image_conf())))},
                      {"pyramid_height", config.pyramid_height()},
                      {"pool_type", pooling_word(config.pool_type())}});
}

constexpr auto types = std::to_array<LayerType>({
    {"conv3d", 1, 1, img_conv3d, demand_images},
    {"deconv3d", 1, 1, img_conv3d, demand_images},
    {"exconv", 1, 1, img_conv, demand_images},
    {"exconvt", 1, 1, img_conv, demand_images},
    {"pool", 1, 1, img_pool, demand_images},
    {"pool3d", 1, 1, img_pool3d, demand_images},
    {"spp", 1, 1, spp, demand_images},
});

}  // namespace

Convolution::Convolution(const ConvConfig& config, std::int64_t filters, bool transposed)
    : config_(&config),
      filters_(filters),
      transposed_(transposed),
      x_{config.filter_size(), config.stride(), config.padding(), config.dilation()},
      y_{config.has_filter_size_y() ? config.filter_size_y() : x_.filter,
         config.has_stride_y() ? config.stride_y() : x_.stride,
         config.has_padding_y() ? config.padding_y() : x_.padding, config.dilation_y()} {
  if (!config.caffe_mode() && (x_.stride != 1 || y_.stride != 1)) {
    ir::fail(
        "without caffe_mode its extents round up, and those of netc's convolutions round down");
  }
}

Shape Convolution::input_extents() const {
  const ConvConfig& conv = *config_;
  if (transposed_) {
    return {conv.channels(), conv.has_output_y() ? conv.output_y() : conv.output_x(),
            conv.output_x()};
  }
  return {conv.channels(), conv.has_img_size_y() ? conv.img_size_y() : conv.img_size(),
          conv.img_size()};
}

std::int64_t Convolution::output_extent(const Axis& axis, std::int64_t input) const {
  const std::int64_t reach = (axis.filter - 1) * axis.dilation + 1 - 2 * axis.padding;
  const std::int64_t stride = positive(axis.stride, "stride");
  return transposed_ ? (input - 1) * stride + reach : (input - reach) / stride + 1;
}

Shape Convolution::output_extents(const Shape& input) const {
  return {filters_, output_extent(y_, input[1]), output_extent(x_, input[2])};
}

Layout Convolution::filter() const {
  const std::int64_t groups = positive(config_->groups(), "groups");
  const std::int64_t channels = config_->channels();
  return {transposed_ ? Shape{channels, filters_ / groups, y_.filter, x_.filter}
                      : Shape{filters_, channels / groups, y_.filter, x_.filter}};
}

Expression Convolution::described(Expression value) const {
  return value.with("filter_size", x_.filter)
      .with("filter_size_y", unless_equal(y_.filter, x_.filter))
      .with("num_filters", filters_)
      .with("groups", unless_equal(config_->groups(), 1))
      .with("stride", x_.stride)
      .with("stride_y", unless_equal(y_.stride, x_.stride))
      .with("padding", x_.padding)
      .with("padding_y", unless_equal(y_.padding, x_.padding))
      .with("dilation", unless_equal(x_.dilation, 1))
      .with("dilation_y", unless_equal(y_.dilation, x_.dilation))
      .with("trans", transposed_);
}

LayerTypes convolution_types() {
  return types;
}

}  // namespace netc::paddle
