#pragma once

#include <memory>

#include "accel/fpga/host/transport.h"
#include "accel/offload/device.h"

namespace deepwood::fpga {

// The forest processor at the other end of `transport`, as a device for the engine.
std::unique_ptr<Device> open_device(std::unique_ptr<Transport> transport);

}  // namespace deepwood::fpga
