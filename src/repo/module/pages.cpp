#include "src/repo/module/pages.h"

#include <algorithm>

namespace deepwood::repo {

Pages Pages::holding(uint64_t offset, uint64_t size) {
  if (size == 0) return {};
  return {static_cast<uint32_t>(offset / kReadAlignment),
          static_cast<uint32_t>((offset + size - 1) / kReadAlignment + 1)};
}

void Pages::cover(Pages other) {
  if (other.empty()) return;
  *this = empty() ? other : Pages{std::min(first, other.first), std::max(end, other.end)};
}

uint64_t total_size(std::span<const Pages> runs) {
  uint64_t size = 0;
  for (const Pages& run : runs) size += run.size();
  return size;
}

std::vector<Pages> merged(std::vector<Pages> runs) {
  std::ranges::sort(runs, {}, &Pages::first);
  std::vector<Pages> result;
  for (const Pages& run : runs) {
    if (run.empty()) continue;
    if (result.empty() || run.first > result.back().end) result.emplace_back();
    result.back().cover(run);
  }
  return result;
}

bool select(std::span<const Splice> splices, Pages pages, std::vector<Splice>& into) {
  if (pages.empty()) return true;
  const uint64_t end = pages.offset() + pages.size();
  const auto end_of = [](const Splice& splice) { return splice.offset + splice.size; };
  uint64_t found = 0;
  for (auto at = std::ranges::upper_bound(splices, pages.offset(), {}, end_of);
       at != splices.end() && at->offset < end; ++at) {
    const uint64_t from = std::max(at->offset, pages.offset());
    const uint64_t size = std::min(end_of(*at), end) - from;
    into.push_back({from, size, at->volume, at->position + (from - at->offset)});
    found += size;
  }
  return found == pages.size();
}

void join(std::vector<Splice>& splices) {
  std::vector<Splice> joined;
  for (const Splice& next : splices) {
    Splice* last = joined.empty() ? nullptr : &joined.back();
    if (last != nullptr && last->volume == next.volume &&
        last->offset + last->size == next.offset && last->position + last->size == next.position) {
      last->size += next.size;
    } else {
      joined.push_back(next);
    }
  }
  splices = std::move(joined);
}

}  // namespace deepwood::repo
