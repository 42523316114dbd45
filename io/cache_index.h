#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "io/base/aligned_buffer.h"
#include "io/base/budget.h"
#include "io/cache_segment.h"

namespace deepwood {

// Finds the cache's entries by key, and remembers roughly which keys were dropped lately.
class CacheIndex {
 public:
  // The memory of a table that suits so many entries.
  static size_t bytes_for(size_t entries);

  size_t entries() const { return entries_; }
  size_t bytes() const { return reservation_.size(); }
  // Moves to a table of the reservation's size, which is 0 or from `bytes_for`.
  void resize(Reservation reservation);

  CacheEntry* find(BlockCache::Key key) const {
    if (buckets_.empty()) return nullptr;
    CacheEntry* entry = bucket(hash(key));
    while (entry && (entry->key.offset != key.offset || entry->key.owner != key.owner)) {
      entry = entry->next;
    }
    return entry;
  }
  void add(CacheEntry& entry);
  void remove(CacheEntry& entry);

  void remember(BlockCache::Key key);
  bool remembers(BlockCache::Key key) const;

 private:
  static uint64_t hash(BlockCache::Key key) {
    constexpr uint64_t kOdd = 0x9e3779b97f4a7c15;
    uint64_t mixed = (key.offset + key.owner * kOdd) * kOdd;
    mixed = (mixed ^ (mixed >> 32)) * kOdd;
    return mixed ^ (mixed >> 32);
  }
  size_t slot(uint64_t hash) const { return hash & (buckets_.size() - 1); }
  CacheEntry*& bucket(uint64_t hash) const { return buckets_[slot(hash)]; }

  Reservation reservation_;
  AlignedBuffer memory_;
  std::span<CacheEntry*> buckets_;
  std::span<uint16_t> ghosts_;  // a fingerprint for each bucket
  size_t entries_ = 0;
};

}  // namespace deepwood
