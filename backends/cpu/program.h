#pragma once

#include "backends/backend.h"

namespace netc::backends::cpu {

const Backend& backend();

}  // namespace netc::backends::cpu
