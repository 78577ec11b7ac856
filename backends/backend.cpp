#include "backends/backend.h"

#include "backends/cpu/program.h"
#include "ir/messages.h"

namespace netc::backends {

const Backend& backend_for(std::string_view device) {
  if (device != "cpu") {
    ir::fail("this build of netc has no back end for the device '{}'; it has: cpu", device);
  }
  return cpu::backend();
}

}  // namespace netc::backends
