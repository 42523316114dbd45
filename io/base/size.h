#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace deepwood {

// Bytes from text such as "4096", "512K", "64MiB" or "1.5g". Units are powers of 1024. Throws
// kInvalidArgument.
size_t parse_size(std::string_view text);

// Short text that `parse_size` reads as at least `bytes`, and at most 1% or 1K more.
std::string format_size(size_t bytes);

}  // namespace deepwood
