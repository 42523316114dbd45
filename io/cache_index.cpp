#include "io/cache_index.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace deepwood {
namespace {

constexpr size_t kBucketBytes = sizeof(void*) + sizeof(uint16_t);
constexpr size_t kLeastBuckets = 128;

uint16_t fingerprint(uint64_t hash) { return static_cast<uint16_t>(hash >> 48) | 1; }

}  // namespace

size_t CacheIndex::bytes_for(size_t entries) {
  return entries == 0 ? 0 : std::bit_ceil(std::max(entries, kLeastBuckets)) * kBucketBytes;
}

void CacheIndex::resize(Reservation reservation) {
  const size_t count = reservation.size() / kBucketBytes;
  const AlignedBuffer old_memory = std::exchange(memory_, AlignedBuffer(reservation.size()));
  std::swap(reservation_, reservation);
  const auto old_buckets =
      std::exchange(buckets_, {reinterpret_cast<CacheEntry**>(memory_.data()), count});
  ghosts_ = {reinterpret_cast<uint16_t*>(buckets_.data() + count), count};
  std::ranges::fill(buckets_, nullptr);
  std::ranges::fill(ghosts_, 0);
  entries_ = 0;
  for (CacheEntry* entry : old_buckets) {
    while (entry) add(*std::exchange(entry, entry->next));
  }
}

void CacheIndex::add(CacheEntry& entry) {
  entry.next = std::exchange(bucket(hash(entry.key)), &entry);
  ++entries_;
}

void CacheIndex::remove(CacheEntry& entry) {
  CacheEntry** link = &bucket(hash(entry.key));
  while (*link != &entry) link = &(*link)->next;
  *link = entry.next;
  entry.live = false;
  --entries_;
}

void CacheIndex::remember(BlockCache::Key key) {
  ghosts_[slot(hash(key))] = fingerprint(hash(key));
}

bool CacheIndex::remembers(BlockCache::Key key) const {
  return ghosts_[slot(hash(key))] == fingerprint(hash(key));
}

}  // namespace deepwood
