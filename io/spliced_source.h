#pragma once

#include <functional>
#include <tuple>
#include <vector>

#include "io/block_source.h"

namespace deepwood {

// A stretch of one file that lies in another, a volume. All three amounts are multiples of
// kReadAlignment.
struct Splice {
  uint64_t offset = 0;
  uint64_t size = 0;
  uint64_t volume = 0;
  uint64_t position = 0;  // in the volume

  static auto fields(auto& s) { return std::tie(s.offset, s.size, s.volume, s.position); }
  bool operator==(const Splice&) const = default;
};

// A file of `size` bytes that starts with `head`, of less than kReadAlignment, and otherwise holds
// its splices, or zeros where there is none. Each volume is opened here and now, so it may be
// deleted afterwards. Throws kDamaged unless the splices ascend and lie within their volumes.
std::unique_ptr<BlockSource> open_spliced_source(
    std::string name, uint64_t size, std::span<const std::byte> head, std::vector<Splice> splices,
    const std::function<std::unique_ptr<BlockSource>(uint64_t volume)>& open_volume);

}  // namespace deepwood
