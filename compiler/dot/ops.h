#pragma once

#include <span>
#include <string>

#include "ir/plan.h"

namespace netc::dot {

/// A plan as DOT text, with a box for each task. `outputs` names the plan's results.
std::string to_dot(const ir::Plan& plan, std::span<const std::string> outputs);

}  // namespace netc::dot
