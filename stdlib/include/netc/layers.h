// Every layer. Each takes one struct of options, under the names that it has in a .net file:
//
//   auto hidden = netc::fc({.input = image, .size = 200, .act = netc::relu, .name = "hidden"});
#pragma once

// IWYU pragma: begin_exports
#include "netc/layers/activations.h"
#include "netc/layers/arithmetic.h"
#include "netc/layers/core.h"
#include "netc/layers/image.h"
#include "netc/layers/mixed.h"
#include "netc/layers/recurrent.h"
#include "netc/layers/sequence.h"
// IWYU pragma: end_exports
