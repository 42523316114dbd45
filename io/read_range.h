#pragma once

#include <functional>
#include <vector>

#include "io/block_source.h"

namespace deepwood {

inline constexpr size_t kRangeStaging = size_t{256} << 10;

// Hands `take` those bytes of the source in order, a piece at a time. It holds kRangeStaging bytes
// at most. Throws kDamaged if they lie outside the source.
void read_range(BlockSource& source, uint64_t offset, uint64_t size,
                const std::function<void(std::span<const std::byte>)>& take);

std::vector<std::byte> read_range(BlockSource& source, uint64_t offset, size_t size);

}  // namespace deepwood
