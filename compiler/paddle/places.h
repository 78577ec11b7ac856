// Errors that say where in Paddle's files they arose.
#pragma once

#include <string>
#include <utility>

#include "ir/messages.h"

namespace netc::paddle {

/// Runs `action`, and puts `place` before the message of any error.
template <class Action>
decltype(auto) at_place(const std::string& place, Action&& action) {
  try {
    return std::forward<Action>(action)();
  } catch (const InternalError&) {
    throw;
  } catch (const Error& error) {
    ir::fail("{}: {}", place, error.message());
  }
}

}  // namespace netc::paddle
