#include "netc/layers/mixed.h"

#include <algorithm>

#include "ir/arguments.h"
#include "ir/define_layer.h"
#include "stdlib/layers/common.h"

namespace netc {
namespace {

using ir::Value;

std::optional<std::int64_t> checked_size(const ir::Emitter& e, std::optional<std::int64_t> size) {
  return size.transform([&](std::int64_t given) { return e.at_least(1, given, "size"); });
}

std::optional<std::int64_t> projection_size(const ir::Emitter& e, std::optional<std::int64_t> own) {
  return own ? checked_size(e, own) : e.mixed_size();
}

// Without a size of its own, a mixed layer takes that of the first projection that has one. The
// projections before that one are emitted in the second round.
ir::Values emit_terms(const ir::Emitter& e, const Mixed& layer) {
  std::optional<std::int64_t> size = checked_size(e, layer.size);
  ir::Values terms(layer.input.size());
  for (int round = 0; round < 2; ++round) {
    for (size_t index = 0; index < terms.size(); ++index) {
      Value*& term = terms[index];
      if (term != nullptr) {
        continue;
      }
      term = e.for_input(index, terms.size()).project(layer.input[index], size);
      if (term != nullptr && size && term->type.size() != *size) {
        ir::fail_at("input", "this mixed layer has size {}, but its input {}, {}, has size {}",
                    *size, index + 1, layer.input[index].call.type, term->type.size());
      }
      size = term != nullptr ? term->type.size() : size;
    }
    if (!size) {
      ir::fail("mixed needs a 'size', because none of its projections has one");
    }
  }
  return terms;
}

}  // namespace

NETC_FAMILY("Mixed layers");

NETC_LAYER(mixed, Mixed, "act(sum of projections and operators, plus bias)",
           "→ [size]; weight, or weight0, weight1, ...; bias [size], or one for each filter of a "
           "first conv_projection") {
  layers::check_one_level(e, ir::layers_in(ir::to_call("mixed", layer)));
  Value* sum = layers::total(e.ops(), emit_terms(e, layer));
  return e.activate(layer.act,
                    layers::add_bias_after(e, &layer.input.front(), sum, layer.bias_attr));
}

NETC_PROJECTION(full_matrix_projection, WeightedProjection,
                "A projection: weight x. The input may be sparse.",
                "[D] → [size]; weight [size, D]") {
  Value* x = e.floats_or_sparse(layer.input);
  const std::optional<std::int64_t> size = projection_size(e, layer.size);
  return size ? layers::project(e, x, *size, layer.param_attr) : nullptr;
}

NETC_PROJECTION(trans_full_matrix_projection, WeightedProjection,
                "A projection: x weight, for a weight that is tied to a projection the other way.",
                "[D] → [size]; weight [D, size]") {
  Value* x = e.floats_or_sparse(layer.input);
  const std::optional<std::int64_t> size = projection_size(e, layer.size);
  if (!size) {
    return nullptr;
  }
  Value* weight = e.weight({layers::width_of(x), *size}, layer.param_attr);
  return layers::multiply(e.ops(), x, e.ops().transpose(weight, {1, 0}));
}

NETC_PROJECTION(table_projection, WeightedProjection, "A projection: weight[id].",
                "id[N] → [size]; weight [N, size]") {
  Value* ids = e.ids(layer.input);
  const std::optional<std::int64_t> size = projection_size(e, layer.size);
  return size ? layers::look_up(e, ids, *size, layer.param_attr) : nullptr;
}

NETC_PROJECTION(identity_projection, IdentityProjection,
                "A projection: the input, or `size` of its columns from `offset` on.",
                "[D] → [D] or [size]") {
  Value* x = e.floats(layer.input);
  if (!layer.offset && !layer.size) {
    return x;
  }
  const std::int64_t begin = e.at_least(0, layer.offset.value_or(0), "offset");
  const std::int64_t rest = std::max<std::int64_t>(x->type.size() - begin, 1);
  const std::int64_t end = begin + projection_size(e, layer.size).value_or(rest);
  if (end > x->type.size()) {
    ir::fail("identity_projection needs columns {} to {}, but {}", begin, end - 1,
             e.describe(layer.input));
  }
  return e.ops().slice(e.ops().flatten(x), begin, end);
}

NETC_PROJECTION(
    slice_projection, SliceProjection,
    "A projection: the ranges [begin, end) of an image's channels or of a flat row, joined.",
    "[C, ...] → [C', ...]") {
  Value* x = e.floats(layer.input);
  ir::Values parts;
  for (const auto [begin, end] : layer.slices) {
    if (begin < 0 || begin >= end || end > x->type.shape[0]) {
      ir::fail_at("input", "slice_projection cannot take [{}, {}) of the first axis: {}", begin,
                  end, e.describe(layer.input));
    }
    parts.push_back(e.ops().slice(x, begin, end));
  }
  return e.ops().concat(parts);
}

NETC_PROJECTION(dotmul_projection, DotmulProjection,
                "A projection: weight * x, element by element.", "[D] → [D]; weight [D]") {
  Value* x = e.floats(layer.input);
  Value* weight = e.parameter("weight", {x->type.size()}, {.spread = 1}, layer.param_attr);
  return e.ops().times(x, e.ops().reshape(weight, x->type.shape));
}

NETC_PROJECTION(scaling_projection, DotmulProjection, "A projection: weight * x.",
                "[D] → [D]; weight [1]") {
  Value* x = e.floats(layer.input);
  return e.ops().times(x, e.weight({1}, layer.param_attr));
}

NETC_PROJECTION(dotmul_operator, DotmulOperator, "An operator: scale * a * b, element by element.",
                "[D], [D] → [D]") {
  Value* a = e.floats(layer.a, "a");
  Value* product = e.ops().times(a, layers::partner(e, layer.a, layer.b, "b"));
  return layer.scale == 1 ? product
                          : e.ops().times(product, layers::number(e, layer.scale, "scale"));
}

NETC_PROJECTION(
    context_projection, ContextProjection,
    "A projection: the rows t + context_start, ... of a sequence, side by side. Past its ends come "
    "learned rows, or with padding_attr=false, zeros.",
    "sequence<[D]> → sequence<[context_len * D]>; weight [rows before + rows after, D]") {
  constexpr std::int64_t longest_context = 4096;
  e.sequence(layer.input);
  ir::Builder& ops = e.ops();
  Value* x = ops.flatten(e.floats(layer.input));
  const std::int64_t length = e.at_least(1, *layer.context_len, "context_len");
  const std::int64_t start = layer.context_start.value_or(-(length / 2));
  if (length > longest_context || start < -longest_context || start > longest_context) {
    ir::fail("context_len and context_start are limited to {}", longest_context);
  }
  const std::int64_t before = std::max<std::int64_t>(0, -start);
  const std::int64_t padding_rows = before + std::max<std::int64_t>(0, start + length - 1);
  Value* padding = nullptr;
  if (layer.padding_attr.attr && padding_rows > 0) {
    padding = e.parameter("weight", {padding_rows, x->type.size()}, {}, layer.padding_attr.attr);
  }
  const auto rows_of = [&](Value* table, ir::Neighbours neighbours) {
    return ops.add(ir::Gather{.fill = 0}, {table, ops.add(neighbours, {x})});
  };
  ir::Values blocks;
  for (std::int64_t offset = start; offset < start + length; ++offset) {
    Value* block = offset == 0 ? x : rows_of(x, {.offset = offset});
    if (padding != nullptr && offset != 0) {
      block = ops.plus(block, rows_of(padding, {.offset = offset, .padding_before = before}));
    }
    blocks.push_back(block);
  }
  return ops.concat(blocks);
}

}  // namespace netc
