#include "src/engine/scratch_pool.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "io/block_cache.h"

namespace deepwood {

ScratchPool::ScratchPool(Budget& budget)
    : budget_(budget), reclaimer_(budget.add_reclaimer(BlockCache::kNormalRank - 1, [this](size_t) {
        decltype(idle_) dropped;  // freed after the lock is gone
        const std::lock_guard lock(mutex_);
        dropped.swap(idle_);
      })) {}

AlignedBuffer ScratchPool::take(size_t size) {
  Idle taken;
  {
    const std::lock_guard lock(mutex_);
    const auto found =
        std::ranges::find(idle_, size, [](const Idle& idle) { return idle.buffer.size(); });
    if (found != idle_.end()) std::swap(taken, *found);
  }
  if (taken.buffer.size() == size) return std::move(taken.buffer);
  AlignedBuffer buffer(size);
  if (!buffer.is_mapped()) std::ranges::fill(buffer.span(), std::byte{0});
  return buffer;
}

void ScratchPool::give_back(AlignedBuffer buffer) {
  constexpr size_t kLargest = size_t{32} << 20;
  if (buffer.size() > std::min(kLargest, budget_.limit() / 64)) return;
  std::optional<Reservation> memory = budget_.try_reserve(buffer.size());
  if (!memory) return;
  Idle idle{std::move(*memory), std::move(buffer)};
  const std::lock_guard lock(mutex_);
  const auto empty =
      std::ranges::find(idle_, size_t{0}, [](const Idle& idle) { return idle.buffer.size(); });
  std::swap(idle, empty != idle_.end() ? *empty : idle_[oldest_++ % idle_.size()]);
}

}  // namespace deepwood
