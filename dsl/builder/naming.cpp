// The stack of calls, and the names that it gives to layers.
#include <utf8_validity.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "dsl/bounds.h"
#include "dsl/builder/builder.h"
#include "ir/messages.h"

namespace netc::dsl {
namespace {

void check_name(const Name& name) {
  if (full_name(name).size() > max_name_bytes) {
    ir::fail_at("name", "this name, with those of the calls around it, is longer than {} bytes",
                max_name_bytes);
  }
  if (!utf8_range::IsStructurallyValid(name.label)) {
    ir::fail_at("name", "a name must be UTF-8 text");
  }
}

}  // namespace

Invocation& Builder::push_call(const Heading& heading, std::vector<Layer> inputs) {
  draft_.calls.push_back(
      {.name = {.scope = current(), .label = heading.name.value_or(heading.type)},
       .unnamed = !heading.name,
       .inputs = std::move(inputs),
       .first_layer = next_id(),
       .end_layer = next_id()});
  return *open_calls_.emplace_back(&draft_.calls.back());
}

void Builder::begin_call(Invocation& call, const Heading& heading) {
  if (open_calls_.size() > max_call_depth) {
    ir::fail("calls nest deeper than the limit of {}; does '{}' call itself without end?",
             max_call_depth, heading.type);
  }
  check_name(call.name);
  for (const Layer& input : call.inputs) {
    check_owned(input);
  }
  if (const auto* earlier = std::get_if<Layer>(&heading.share)) {
    check_owned(*earlier);
    const Invocation* origin = draft_.output(*earlier).origin;
    if (std::ranges::contains(open_calls_, origin)) {
      ir::fail_at("share", "'{}' cannot be shared from inside itself", full_name(origin->name));
    }
    call.share = origin;
  } else if (const auto* map = std::get_if<ParameterMap>(&heading.share)) {
    call.share = *map;
  }
  if (!call.unnamed) {
    adopt_inputs(call);
  }
}

void Builder::check_shared_something(const Invocation& call) const {
  const auto has_parameters = [&](std::uint32_t id) {
    return !draft_.layer(id).parameters.empty();
  };
  if (!std::holds_alternative<std::monostate>(call.share) &&
      std::ranges::none_of(std::views::iota(call.first_layer, next_id()), has_parameters)) {
    ir::fail_at("share", "share= would do nothing, because '{}' has no parameters",
                full_name(call.name));
  }
}

void Builder::end_call(Invocation& call, const Results& results) {
  open_calls_.pop_back();
  call.end_layer = next_id();
  call.results = results.layers;
  for (const Layer& result : results.layers) {
    if (result.id() >= call.first_layer) {
      DraftOutput& output = draft_.output(result);
      output.origin = &call;
      if (!results.is_list) {
        output.alias = Name{.scope = &call};
      }
    }
  }
  if (!steps_.empty() && !call.unnamed && call.first_layer != call.end_layer) {
    current()->inner_calls[call.name.label] = &call;
  }
  if (!call.unnamed && !results.is_list && !results.layers.empty()) {
    bind(call.name.label, results.layers.front());
  }
  // Most calls that only compute numbers leave no trace.
  if (call.first_layer == call.end_layer && !call.names_an_output &&
      &call == &draft_.calls.back()) {
    draft_.calls.pop_back();
  }
}

void Builder::abandon_call(Invocation& call) {
  open_calls_.pop_back();
  call.share = {};
  for (std::uint32_t id = call.first_layer; id < next_id(); ++id) {
    draft_.layer(id).discarded = true;
  }
}

void Builder::open_scope(std::string name, Place place) {
  const Site site{.place = place};
  at(site, [&] { check_name({.scope = current(), .label = name}); });
  push_call({.type = "scope", .name = std::move(name)}, {}).site = site;
}

void Builder::close_scope() {
  end_call(*current(), {});
}

void Builder::name(const Layer& layer, const std::string& label) {
  check_readable(layer, "");
  const Name alias{.scope = current(), .label = label};
  check_name(alias);
  if (full_name(alias).empty()) {
    ir::fail("a layer's name must not be empty");
  }
  name_if_unnamed(layer, label);
  draft_.output(layer).alias = alias;
  if (current() != nullptr) {
    current()->names_an_output = true;
  }
  bind(label, layer);
}

void Builder::bind(const std::string& label, const Layer& layer) {
  if (!steps_.empty()) {
    current()->bindings[label] = layer;
  }
}

Invocation* Builder::unnamed_origin(const Layer& layer, const Invocation* scope) {
  Invocation* origin = draft_.output(layer).origin;
  return origin->unnamed && origin->caller() == scope ? origin : nullptr;
}

void Builder::name_if_unnamed(const Layer& layer, const std::string& label) {
  if (Invocation* call = unnamed_origin(layer, current())) {
    call->name.label = label;
    call->unnamed = false;
    adopt_inputs(*call);
  }
}

// What a statement does in text: the unnamed calls that feed `owner` go under its name.
void Builder::adopt_inputs(Invocation& owner) {
  struct Visit {
    Invocation* call;
    size_t next_input = 0;
  };
  std::vector<const Invocation*> adopted;
  std::vector<Visit> path{{.call = &owner}};
  while (!path.empty()) {
    Visit& visit = path.back();
    if (visit.next_input == visit.call->inputs.size()) {
      visit.call->inputs = {};
      adopted.push_back(visit.call);
      path.pop_back();
    } else if (Invocation* input =
                   unnamed_origin(visit.call->inputs[visit.next_input++], owner.caller())) {
      input->name.label = dotted(owner.name.label, input->name.label);
      input->unnamed = false;
      path.push_back({.call = input});
    }
  }
  if (owner.first_layer == owner.end_layer) {
    adopted.pop_back();
  }
  put_in_order(adopted);
}

// C++ evaluates the operands of an expression in any order. Layers go from left to right instead,
// so that every compiler gives the model that the text gives.
void Builder::put_in_order(const std::vector<const Invocation*>& calls) {
  std::vector<std::uint32_t> ids;
  for (const Invocation* call : calls) {
    if (call->end_layer != call->first_layer + 1) {
      return;
    }
    ids.push_back(call->first_layer);
  }
  std::vector<std::uint32_t>& layers = current_body().layers;
  if (ids.size() > layers.size()) {
    return;
  }
  const std::span newest = std::span(layers).last(ids.size());
  std::vector<std::uint32_t> sorted = ids;
  std::ranges::sort(sorted);
  if (std::ranges::equal(sorted, newest)) {
    std::ranges::copy(ids, newest.begin());
  }
}

}  // namespace netc::dsl
