#pragma once

#include <cstdint>
#include <memory>

#include "accel/fpga/host/transport.h"

namespace deepwood::fpga {

// A Board of its own, with these arguments.
std::unique_ptr<Transport> open_simulator(uint32_t stall_percent, uint32_t seed = 1);

}  // namespace deepwood::fpga
