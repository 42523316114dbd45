#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <new>
#include <span>
#include <utility>

#include "io/base/aligned_buffer.h"
#include "io/base/budget.h"
#include "io/block_cache.h"

namespace deepwood {

class CacheSegment;

// The header of a cached piece, whose bytes come straight after it.
struct CacheEntry {
  std::span<const std::byte> bytes;
  BlockCache::Key key;
  CacheEntry* next = nullptr;  // in its bucket of the index
  CacheSegment* segment = nullptr;
  uint8_t uses = 0;
  bool live = true;

  static constexpr size_t stride(size_t bytes) {
    return sizeof(CacheEntry) + align_up(bytes, BlockCache::kAlignment);
  }
};

// Entries end to end, in pages of their own. Entries scattered over the heap would leave their
// pages resident after the budget had been told that they were free.
class CacheSegment : public std::enable_shared_from_this<CacheSegment> {
 public:
  // What a segment costs beyond its entries: itself, its list node, and room to read past the end.
  static constexpr size_t kOnHeap = 192;
  static constexpr size_t kSlack = 64;

  explicit CacheSegment(Reservation reservation)
      : reservation_(std::move(reservation)),
        memory_(AlignedBuffer::mapped(reservation_.size() - kOnHeap)) {}

  size_t charge() const { return reservation_.size(); }

  bool fits(size_t bytes) const {
    return filled_ + CacheEntry::stride(bytes) + kSlack <= memory_.size();
  }

  // `bytes` may lie later in this same segment.
  CacheEntry& append(BlockCache::Key key, std::span<const std::byte> bytes, uint8_t uses) {
    std::byte* place = memory_.data() + filled_;
    std::byte* copy = place + sizeof(CacheEntry);
    if (!bytes.empty()) std::memmove(copy, bytes.data(), bytes.size());
    filled_ += CacheEntry::stride(bytes.size());
    return *new (place) CacheEntry{{copy, bytes.size()}, key, nullptr, this, uses};
  }

  template <class Visit>
  void for_each_live(Visit visit) {
    visit_up_to(filled_, visit);
  }

  // Empties the segment. `visit` may append the entry that it is given again.
  template <class Visit>
  void drain(Visit visit) {
    visit_up_to(std::exchange(filled_, 0), visit);
  }

 private:
  template <class Visit>
  void visit_up_to(size_t end, Visit& visit) {
    for (size_t at = 0; at < end;) {
      CacheEntry& entry = *std::launder(reinterpret_cast<CacheEntry*>(memory_.data() + at));
      at += CacheEntry::stride(entry.bytes.size());
      if (entry.live) visit(entry);
    }
  }

  Reservation reservation_;
  AlignedBuffer memory_;
  size_t filled_ = 0;
};

}  // namespace deepwood
