#pragma once

#include <cstdint>
#include <span>

namespace deepwood {

// How far along the Hilbert curve `point` lies, in a cube of 2^bits steps a side. Points with
// consecutive numbers are neighbours. `bits` is at most 16, and at most 64 in all.
uint64_t hilbert_number(std::span<const uint16_t> point, uint32_t bits);

}  // namespace deepwood
