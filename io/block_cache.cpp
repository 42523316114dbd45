// S3-FIFO (Yang et al., SOSP 2023), a segment at a time. A new entry waits in the probation queue,
// and moves to the main one only if it is used there, or comes back soon after being dropped. The
// main queue gives entries that were used another round.
#include "io/block_cache.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <list>
#include <mutex>
#include <new>
#include <optional>

#include "io/base/fork.h"
#include "io/cache_index.h"
#include "io/cache_segment.h"

namespace deepwood {
namespace {

constexpr uint8_t kMostUses = 3;
constexpr size_t kMainPerProbation = 9;
// Bounds the work of one insertion. When all that it meets is in use, the newcomer loses.
constexpr int kEvictionsPerInsert = 4;
constexpr size_t kLeastSegment = size_t{16} << 10;
constexpr size_t kLargestSegment = size_t{1} << 20;
constexpr size_t kSegmentsPerBudget = 256;

size_t segment_size(size_t budget, size_t entry_bytes) {
  return std::max(
      std::clamp(std::bit_floor(budget / kSegmentsPerBudget), kLeastSegment, kLargestSegment),
      align_up(CacheEntry::stride(entry_bytes) + CacheSegment::kSlack, 4096));
}

// A copy is counted, since its release orders earlier readers before any reuse of the bytes.
bool pinned(const std::shared_ptr<CacheSegment>& segment) {
  return std::shared_ptr(segment).use_count() > 2;
}

// Segments, oldest first. Entries are added to the newest.
struct Queue {
  std::list<std::shared_ptr<CacheSegment>> segments;
  size_t bytes = 0;

  bool fits(size_t size) const { return !segments.empty() && segments.back()->fits(size); }
  CacheSegment& oldest() const { return *segments.front(); }
  CacheSegment& newest() const { return *segments.back(); }

  void pass_oldest_to(Queue& other) {
    bytes -= oldest().charge();
    other.bytes += oldest().charge();
    other.segments.splice(other.segments.end(), segments, segments.begin());
  }

  // Sends pinned segments to the back, and says whether an unpinned one is left in front.
  bool skip_pinned() {
    for (size_t left = segments.size(); left > 0; --left) {
      if (!pinned(segments.front())) return true;
      pass_oldest_to(*this);
    }
    return false;
  }
};

}  // namespace

struct BlockCache::State {
  explicit State(Budget& budget) : budget(budget) {}

  Budget& budget;
  std::atomic<uint64_t> owners{0};
  ForkSafeMutex mutex;
  CacheIndex index;
  Queue probation;
  Queue main;
  Queue high;
  std::shared_ptr<void> normal_reclaimer;
  std::shared_ptr<void> high_reclaimer;

  // The queue that should give way to an entry of that priority, or null.
  Queue* victims(Priority priority) {
    const bool probation_first = probation.bytes * kMainPerProbation >= main.bytes;
    for (Queue* queue :
         {probation_first ? &probation : &main, probation_first ? &main : &probation}) {
      if (queue->skip_pinned()) return queue;
    }
    return priority == Priority::kHigh && high.skip_pinned() ? &high : nullptr;
  }

  // Takes the oldest segment from `queue`, and returns the bytes freed. With `survivors`, entries
  // that were used move there, and keep the segment if they need it.
  size_t evict(Queue& queue, Queue* survivors, Queue& emptied) {
    queue.pass_oldest_to(emptied);
    emptied.oldest().drain([&](CacheEntry& entry) {
      index.remove(entry);
      if (!survivors || entry.uses == 0) {
        if (&queue == &probation) index.remember(entry.key);
        return;
      }
      if (!survivors->fits(entry.bytes.size())) emptied.pass_oldest_to(*survivors);
      index.add(survivors->newest().append(entry.key, entry.bytes, entry.uses - 1));
    });
    return emptied.bytes;
  }

  // Makes `size` more bytes fit in `queue`, from the budget or else from older entries.
  bool make_room(Queue& queue, size_t size, Priority priority) {
    const size_t charge = segment_size(budget.limit(), size) + CacheSegment::kOnHeap;
    for (int evictions = 0; !queue.fits(size); ++evictions) {
      if (std::optional<Reservation> reservation = budget.try_reserve(charge)) {
        queue.segments.push_back(std::make_shared<CacheSegment>(std::move(*reservation)));
        queue.bytes += charge;
        return true;
      }
      Queue* from = victims(priority);
      if (!from) return false;
      const bool outranked = priority == Priority::kHigh && from != &high;
      if (!outranked && evictions >= kEvictionsPerInsert) return false;
      Queue emptied;
      Queue* survivors = outranked ? nullptr : from == &high ? &high : &main;
      if (evict(*from, survivors, emptied) == charge) emptied.pass_oldest_to(queue);
    }
    return true;
  }

  // Says whether there is a table at all; one that could not grow has longer chains.
  bool grow_index(Priority priority) {
    const size_t wanted = CacheIndex::bytes_for(index.entries() + 1);
    if (wanted <= index.bytes()) return true;
    std::optional<Reservation> reservation = budget.try_reserve(wanted);
    // A table that is only a little crowded is not worth entries.
    if (!reservation && wanted > 2 * index.bytes()) {
      release(wanted, index.bytes() == 0 ? priority : Priority::kNormal);
      reservation = budget.try_reserve(wanted);
    }
    if (reservation) index.resize(std::move(*reservation));
    return index.bytes() > 0;
  }

  void shrink_index() noexcept {
    const size_t wanted = CacheIndex::bytes_for(index.entries());
    if (index.bytes() <= 2 * wanted) return;
    try {
      if (auto reservation = budget.try_reserve(wanted)) index.resize(std::move(*reservation));
    } catch (const std::bad_alloc&) {
      return;  // the larger table still works
    }
  }

  void release(size_t bytes, Priority priority) {
    for (size_t freed = 0; freed < bytes;) {
      Queue* from = victims(priority);
      if (!from) return;
      Queue emptied;
      freed += evict(*from, nullptr, emptied);
    }
  }

  std::shared_ptr<void> add_reclaimer(int rank, Priority priority) {
    return budget.add_reclaimer(rank, [this, priority](size_t bytes) {
      const std::lock_guard lock(mutex);
      release(bytes, priority);
      shrink_index();
    });
  }
};

size_t BlockCache::footprint(size_t entries, size_t bytes, size_t largest) {
  if (entries == 0) return 0;
  const size_t stored = bytes + entries * CacheEntry::stride(1);
  // A larger budget has larger segments, which waste a smaller share but leave more unfilled.
  const size_t size = segment_size(stored, largest);
  const size_t filled =
      std::max(size - CacheSegment::kSlack - CacheEntry::stride(largest), size / 2 - 64);
  const size_t segments = (stored / filled + 2) * (size + CacheSegment::kOnHeap);
  return segments + segments / kSegmentsPerBudget + CacheIndex::bytes_for(entries) * 3 / 2;
}

BlockCache::BlockCache(Budget& budget) : state_(std::make_unique<State>(budget)) {
  state_->normal_reclaimer = state_->add_reclaimer(kNormalRank, Priority::kNormal);
  state_->high_reclaimer = state_->add_reclaimer(kHighRank, Priority::kHigh);
}

BlockCache::~BlockCache() = default;

uint64_t BlockCache::new_owner() { return ++state_->owners; }

void BlockCache::drop_owner(uint64_t owner) {
  State& state = *state_;
  const std::lock_guard lock(state.mutex);
  for (Queue* queue : {&state.probation, &state.main, &state.high}) {
    Queue emptied;
    for (size_t left = queue->segments.size(); left > 0; --left) {
      bool shared = false;
      queue->oldest().for_each_live([&](CacheEntry& entry) {
        if (entry.key.owner == owner) state.index.remove(entry);
        shared |= entry.live;
      });
      queue->pass_oldest_to(shared ? *queue : emptied);
    }
  }
  state.shrink_index();
}

BlockCache::Pin BlockCache::find(Key key) {
  const std::lock_guard lock(state_->mutex);
  CacheEntry* entry = state_->index.find(key);
  if (!entry) return nullptr;
  if (entry->uses < kMostUses) ++entry->uses;
  return {entry->segment->shared_from_this(), &entry->bytes};
}

void BlockCache::insert(Key key, std::span<const std::byte> bytes, Priority priority) noexcept {
  State& state = *state_;
  try {
    const std::lock_guard lock(state.mutex);
    if (bytes.size() > state.budget.limit() / 2) return;
    if (state.index.find(key) || !state.grow_index(priority)) return;
    Queue& queue = priority == Priority::kHigh  ? state.high
                   : state.index.remembers(key) ? state.main
                                                : state.probation;
    if (state.make_room(queue, bytes.size(), priority)) {
      state.index.add(queue.newest().append(key, bytes, 0));
    }
  } catch (const std::bad_alloc&) {
    return;  // it will be read again
  }
}

size_t BlockCache::held(Priority priority) const {
  const State& state = *state_;
  const std::lock_guard lock(state_->mutex);
  const size_t normal = state.probation.bytes + state.main.bytes;
  // The index counts with the entries that would be the last to go.
  const bool has_index = (priority == Priority::kHigh) == (state.high.bytes > 0);
  return (priority == Priority::kHigh ? state.high.bytes : normal) +
         (has_index ? state.index.bytes() : 0);
}

}  // namespace deepwood
