// Convolution through oneDNN. A primitive is made for a fixed number of images and threads, and
// making one is slow, so a batch runs in blocks whose sizes are powers of two.
#include <omp.h>
#include <oneapi/dnnl/dnnl.hpp>

#include <algorithm>
#include <bit>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "backends/cpu/kernels/kernels.h"
#include "ir/messages.h"

namespace netc::backends::cpu {
namespace {

using dnnl::memory;

constexpr std::int64_t largest_block = 64;

const dnnl::engine& engine() {
  static const dnnl::engine cpu(dnnl::engine::kind::cpu, 0);
  return cpu;
}

// oneDNN uses as many threads as OpenMP offers. The caller's setting is put back afterwards.
class OfferedThreads {
 public:
  explicit OfferedThreads(int threads) { omp_set_num_threads(threads); }
  ~OfferedThreads() { omp_set_num_threads(saved_); }
  OfferedThreads(const OfferedThreads&) = delete;
  OfferedThreads& operator=(const OfferedThreads&) = delete;

 private:
  int saved_ = omp_get_max_threads();
};

memory wrap(const memory::desc& description, const void* data) {
  return {description, engine(), const_cast<void*>(data)};  // NOLINT(*-const-cast)
}

memory reordered(memory source, const memory::desc& wanted) {
  memory target(wanted, engine());
  dnnl::stream stream(engine());
  dnnl::reorder(source, target).execute(stream, source, target);
  stream.wait();
  return target;
}

// The shapes of one convolution, in oneDNN's terms.
class Geometry {
 public:
  Geometry(ir::Conv op, const ir::Node& node)
      : op_(std::move(op)),
        source_(node.operands[0]->type.shape),
        filter_(node.operands[1]->type.shape),
        result_(node.result()->type.shape),
        operands_(node.operands.size()) {}

  bool has_bias() const { return operands_ > 2; }
  bool has_addend() const { return operands_ > 3; }
  memory::desc plain_filter() const {
    return filter(op_.groups == 1 ? memory::format_tag::oihw : memory::format_tag::goihw);
  }

  dnnl::convolution_forward::primitive_desc describe(std::int64_t count) const {
    dnnl::post_ops after;
    if (has_addend()) {
      after.append_binary(dnnl::algorithm::binary_add, images(count, result_));
    }
    if (op_.relu) {
      after.append_eltwise(dnnl::algorithm::eltwise_relu, 0, 0);
    }
    dnnl::primitive_attr attributes;
    attributes.set_post_ops(after);
    attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
    attributes.set_fpmath_mode(dnnl::fpmath_mode::strict);
    const memory::desc bias =
        has_bias() ? memory::desc({filter_[0]}, memory::data_type::f32, memory::format_tag::a)
                   : memory::desc();
    // oneDNN counts the gaps between a filter's taps, so an undilated one has 0.
    const memory::dims gaps{op_.dilation[0] - 1, op_.dilation[1] - 1};
    return {engine(),
            dnnl::prop_kind::forward_inference,
            dnnl::algorithm::convolution_direct,
            images(count, source_),
            filter(memory::format_tag::any),
            bias,
            images(count, result_),
            op_.stride,
            gaps,
            op_.padding,
            op_.padding,
            attributes};
  }

 private:
  memory::desc images(std::int64_t count, const Shape& shape) const {
    if (op_.channels_last) {
      return {
          {count, shape[2], shape[0], shape[1]}, memory::data_type::f32, memory::format_tag::nhwc};
    }
    return {
        {count, shape[0], shape[1], shape[2]}, memory::data_type::f32, memory::format_tag::nchw};
  }

  memory::desc filter(memory::format_tag tag) const {
    memory::dims dims = filter_;
    if (op_.groups > 1) {
      dims[0] /= op_.groups;
      dims.insert(dims.begin(), op_.groups);
    }
    return {dims, memory::data_type::f32, tag};
  }

  ir::Conv op_;
  Shape source_;
  Shape filter_;
  Shape result_;
  size_t operands_;
};

struct Primitive {
  dnnl::convolution_forward::primitive_desc description;
  dnnl::convolution_forward convolution;
  memory filter;  // Empty unless the filter is constant.
};

// Makes each primitive when it is first needed. Those that want the same form of filter share it.
class Primitives {
 public:
  Primitives(Geometry geometry, const Tensor* constant_filter) : geometry_(std::move(geometry)) {
    if (constant_filter != nullptr) {
      filters_.push_back(reordered(wrap(geometry_.plain_filter(), constant_filter->data()),
                                   geometry_.describe(1).weights_desc()));
    }
  }

  const Geometry& geometry() const { return geometry_; }

  const Primitive& get(std::int64_t images, int threads) {
    const std::scoped_lock lock(mutex_);
    const std::pair key{images, threads};
    if (const auto found = made_.find(key); found != made_.end()) {
      return found->second;
    }
    const auto description = geometry_.describe(images);
    return made_[key] = {.description = description,
                         .convolution = dnnl::convolution_forward(description),
                         .filter = filter_as(description.weights_desc())};
  }

 private:
  memory filter_as(const memory::desc& wanted) {
    if (filters_.empty()) {
      return {};
    }
    const auto found = std::ranges::find(filters_, wanted, &memory::get_desc);
    return found != filters_.end() ? *found
                                   : filters_.emplace_back(reordered(filters_.front(), wanted));
  }

  Geometry geometry_;
  std::mutex mutex_;
  std::map<std::pair<std::int64_t, int>, Primitive> made_;
  std::vector<memory> filters_;
};

class Convolution {
 public:
  Convolution(const ir::Conv& op, const Site& site)
      : out_(site.output()), scratch_(site.prepare.new_scratch()) {
    const Tensor* filter = site.prepare.constant(site.operand(1));
    primitives_ = std::make_shared<Primitives>(Geometry(op, site.node()), filter);
    for (size_t operand = 0; operand < site.operand_count(); ++operand) {
      in_.push_back(operand == 1 && filter != nullptr ? Port{} : site.input(operand));
    }
  }

  void operator()(Frame& frame) const {
    const View& x = frame[in_[0]];
    if (primitives_->geometry().has_addend()) {
      check_same_layout(x, frame[in_[3]]);
    }
    float* result = frame.allocate(out_, x);
    const int threads = omp_in_parallel() != 0 ? 1 : frame.team.size();
    const OfferedThreads offer(threads);
    for (std::int64_t first = 0; first < x.rows;) {
      const auto block = static_cast<std::int64_t>(
          std::bit_floor(static_cast<std::uint64_t>(std::min(x.rows - first, largest_block))));
      run(primitives_->get(block, threads), frame, first, result);
      first += block;
    }
  }

 private:
  struct Scratch {
    dnnl::stream stream{engine()};
    Buffer memory;
  };

  void run(const Primitive& primitive, Frame& frame, std::int64_t first, float* result) const {
    const Geometry& geometry = primitives_->geometry();
    const auto& description = primitive.description;
    const auto from_first = [&](const Port& port) {
      return frame[port].floats() + (first * port.width);
    };
    auto& scratch = frame.scratch<Scratch>(scratch_);
    const auto scratch_floats =
        static_cast<std::int64_t>(description.scratchpad_desc().get_size() / sizeof(float)) + 1;
    std::unordered_map<int, memory> arguments{
        {DNNL_ARG_SRC, wrap(description.src_desc(), from_first(in_[0]))},
        {DNNL_ARG_WEIGHTS, primitive.filter
                               ? primitive.filter
                               : reordered(wrap(geometry.plain_filter(), frame[in_[1]].data),
                                           description.weights_desc())},
        {DNNL_ARG_DST, wrap(description.dst_desc(), result + (first * out_.width))},
        {DNNL_ARG_SCRATCHPAD,
         wrap(description.scratchpad_desc(), scratch.memory.reserve(scratch_floats))}};
    if (geometry.has_bias()) {
      arguments[DNNL_ARG_BIAS] = wrap(description.bias_desc(), frame[in_[2]].data);
    }
    if (geometry.has_addend()) {
      arguments[DNNL_ARG_ATTR_MULTIPLE_POST_OP(0) | DNNL_ARG_SRC_1] =
          wrap(description.dst_desc(), from_first(in_[3]));
    }
    primitive.convolution.execute(scratch.stream, arguments);
    scratch.stream.wait();
  }

  std::vector<Port> in_;
  Port out_;
  size_t scratch_;
  std::shared_ptr<Primitives> primitives_;
};

template <class Action>
auto reporting_failure(const Action& action) {
  try {
    return action();
  } catch (const dnnl::error& error) {
    ir::fail("oneDNN cannot run this convolution: {}", error.what());
  }
}

}  // namespace

Kernel make_kernel(const ir::Conv& op, const Site& site) {
  // Packing on one thread leaves OpenMP's workers to the calls that have leased them.
  const OfferedThreads offer(1);
  return [convolution = reporting_failure([&] { return Convolution(op, site); })](Frame& frame) {
    reporting_failure([&] { convolution(frame); });
  };
}

}  // namespace netc::backends::cpu
