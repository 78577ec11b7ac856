// Decides which tensor each parameter of each layer is.
#include <algorithm>
#include <ranges>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "dsl/builder/draft.h"
#include "ir/messages.h"

namespace netc::dsl {
namespace {

std::string own_name(const DraftLayer& layer, const ir::ParameterRequest& request) {
  return dotted(full_name(layer.call->name), request.role);
}

std::string name_under(const Invocation& call, const std::string& name) {
  const std::string outer = full_name(call.name);
  if (name == outer) {
    return "";
  }
  return name.starts_with(outer + '.') ? name.substr(outer.size() + 1) : name;
}

class Binder {
 public:
  explicit Binder(const Draft& draft) : draft_(&draft) {}

  std::vector<std::vector<std::string>> bind() && {
    for (const DraftLayer& layer : draft_->layers) {
      std::vector<std::string> names;
      names.reserve(layer.parameters.size());
      for (const ir::ParameterRequest& request : layer.parameters) {
        names.push_back(layer.discarded ? "" : bind(layer, request));
      }
      bound_.push_back(std::move(names));
    }
    for (const Invocation& call : draft_->calls) {
      if (const auto* map = std::get_if<ParameterMap>(&call.share)) {
        check_used(call, *map);
      }
    }
    return std::move(bound_);
  }

 private:
  struct Choice {
    std::string name;
    /// For an error: the call and the argument that asked for this name.
    const Invocation* call;
    std::string_view argument;
  };

  std::string bind(const DraftLayer& layer, const ir::ParameterRequest& request) {
    const auto [name, call, argument] = choose(layer, request);
    const Shape& shape = shapes_.try_emplace(name, request.shape).first->second;
    if (shape != request.shape) {
      throw error_in(
          *call, argument,
          ir::format("the shared parameter '{}' has the shape {}, but '{}' needs {}", name,
                     to_string(shape), full_name(layer.call->name), to_string(request.shape)));
    }
    return name;
  }

  Choice choose(const DraftLayer& layer, const ir::ParameterRequest& request) {
    if (layer.table_of != 0) {
      return {.name = bound_.at(layer.table_of - 1).at(0), .call = layer.call, .argument = ""};
    }
    if (request.name) {
      if (request.name->empty()) {
        throw error_in(*layer.call, "param_attr", "a parameter's name must not be empty");
      }
      declared_.insert(*request.name);
      return {.name = *request.name, .call = layer.call, .argument = "param_attr"};
    }
    const std::string own = own_name(layer, request);
    for (const Invocation* call = layer.call; call != nullptr; call = call->caller()) {
      if (std::optional<std::string> shared = shared_by(*call, own)) {
        return {.name = *std::move(shared), .call = call, .argument = "share"};
      }
    }
    claim(layer_owners_, full_name(layer.call->name), layer);
    claim(parameter_owners_, own, layer);
    declared_.insert(own);
    return {.name = own, .call = layer.call, .argument = ""};
  }

  std::optional<std::string> shared_by(const Invocation& call, const std::string& own) {
    if (std::holds_alternative<std::monostate>(call.share)) {
      return std::nullopt;
    }
    const std::string key = name_under(call, own);
    if (const auto* map = std::get_if<ParameterMap>(&call.share)) {
      used_keys_.emplace(&call, key);
      return map->contains(key) ? std::optional(map->at(key)) : std::nullopt;
    }
    const Invocation& earlier = *std::get<const Invocation*>(call.share);
    const ParameterMap& offered = parameters_of(earlier);
    if (!offered.contains(key)) {
      constexpr int most_listed = 8;
      const std::string list = ir::join(offered | std::views::keys | std::views::take(most_listed));
      throw error_in(
          call, "share",
          ir::format("'{}' has no parameter '{}' to share with '{}'; it has {}{}",
                     full_name(earlier.name), key, full_name(call.name),
                     offered.empty() ? "none" : list, offered.size() > most_listed ? ", ..." : ""));
    }
    return offered.at(key);
  }

  const ParameterMap& parameters_of(const Invocation& call) {
    const auto [entry, is_new] = offered_.try_emplace(&call);
    for (std::uint32_t id = call.first_layer; is_new && id < call.end_layer; ++id) {
      const DraftLayer& layer = draft_->layer(id);
      for (const auto& [request, name] : std::views::zip(layer.parameters, bound_.at(id - 1))) {
        if (!layer.discarded) {
          entry->second.try_emplace(name_under(call, own_name(layer, request)), name);
        }
      }
    }
    return entry->second;
  }

  using Owners = std::unordered_map<std::string, const DraftLayer*>;

  static void claim(Owners& owners, const std::string& name, const DraftLayer& layer) {
    const DraftLayer* owner = owners.try_emplace(name, &layer).first->second;
    if (owner == &layer) {
      return;
    }
    // The remedy belongs where the two part ways, which may be far above the layers themselves.
    const Invocation* first = owner->call;
    const Invocation* second = layer.call;
    while (first->caller() != second->caller() && first->caller() != nullptr &&
           second->caller() != nullptr &&
           full_name(first->caller()->name) == full_name(second->caller()->name)) {
      first = first->caller();
      second = second->caller();
    }
    const Location earlier = locate(first->site.place);
    const Location here = locate(second->site.place);
    const bool repeats = earlier.line == here.line && earlier.column == here.column;
    const std::string cause = repeats ? "this call runs more than once"
                                      : ir::format("the other comes from line {}", earlier.line);
    throw error_in(*second, "name",
                   ir::format("two layers with parameters are named '{}': {}; give each call its "
                              "own {}, or tie them with share=",
                              name, cause, repeats ? R"(name="layer.{i}")" : "name="));
  }

  void check_used(const Invocation& call, const ParameterMap& map) const {
    for (const auto& [key, name] : map) {
      if (!used_keys_.contains({&call, key})) {
        throw error_in(call, "share",
                       ir::format("'{}' has no parameter '{}' that it could share",
                                  full_name(call.name), key));
      }
      if (!declared_.contains(name)) {
        const std::vector<std::string> names(declared_.begin(), declared_.end());
        throw error_in(
            call, "share",
            ir::format("there is no parameter '{}' to share{}", name, ir::suggestion(name, names)));
      }
    }
  }

  const Draft* draft_;
  std::vector<std::vector<std::string>> bound_;
  std::unordered_map<std::string, Shape> shapes_;
  std::set<std::string> declared_;
  Owners layer_owners_;
  Owners parameter_owners_;
  std::unordered_map<const Invocation*, ParameterMap> offered_;
  std::set<std::pair<const Invocation*, std::string>> used_keys_;
};

}  // namespace

std::vector<std::vector<std::string>> bind_parameters(const Draft& draft) {
  return Binder(draft).bind();
}

}  // namespace netc::dsl
