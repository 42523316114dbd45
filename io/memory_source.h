#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

#include "io/block_source.h"

namespace deepwood {

// Reads `bytes`, which must outlive the source.
std::unique_ptr<BlockSource> open_memory_source(std::span<const std::byte> bytes, std::string name);

}  // namespace deepwood
