// Each of these is both a layer, `netc::relu(x)`, and a value for an option, `.act = netc::relu`.
#pragma once

#include <source_location>

#include "netc/layer.h"

namespace netc {

/// Where a layer was written. Callers leave it out.
using Caller = std::source_location;

Layer linear(const Layer& input, Caller where = Caller::current());
Layer identity(const Layer& input, Caller where = Caller::current());
Layer sigmoid(const Layer& input, Caller where = Caller::current());
Layer tanh(const Layer& input, Caller where = Caller::current());
Layer stanh(const Layer& input, Caller where = Caller::current());
Layer relu(const Layer& input, Caller where = Caller::current());
Layer brelu(const Layer& input, Caller where = Caller::current());
Layer softrelu(const Layer& input, Caller where = Caller::current());
Layer softsign(const Layer& input, Caller where = Caller::current());
Layer softmax(const Layer& input, Caller where = Caller::current());
Layer sequence_softmax(const Layer& input, Caller where = Caller::current());
Layer exp(const Layer& input, Caller where = Caller::current());
Layer log(const Layer& input, Caller where = Caller::current());
Layer abs(const Layer& input, Caller where = Caller::current());
Layer square(const Layer& input, Caller where = Caller::current());
Layer sqrt(const Layer& input, Caller where = Caller::current());
Layer reciprocal(const Layer& input, Caller where = Caller::current());

}  // namespace netc
