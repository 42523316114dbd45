#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>

#include "accel/fpga/host/processor.h"
#include "accel/offload/device.h"

namespace deepwood::fpga {

// A leaf's number has as many bits as a node's address, and there is one leaf more than nodes.
inline size_t piece_limit(const Shape& shape, size_t features) {
  return std::min(shape.nodes - 1, features > shape.features ? shape.features : UINT32_MAX);
}

// It takes trees of any size. The processor must outlive it.
std::unique_ptr<Program> make_program(Processor& processor, const Placement& placement);

}  // namespace deepwood::fpga
