#include "src/engine/locators.h"

#include <algorithm>
#include <mutex>

#include "io/base/environment.h"
#include "io/base/error.h"
#include "src/engine/cell_store.h"

namespace deepwood {
namespace {

// Seconds, from the cache.
constexpr double kPerCanopyCell = 110e-9;
constexpr double kPerPage = 200e-9;
constexpr double kPerFoundBox = 10e-9;

std::optional<Locator> forced_locator() {
  const std::string wanted = environment_value("DEEPWOOD_LOCATOR");
  if (wanted.empty()) return std::nullopt;
  if (wanted == "canopy") return Locator::kCanopy;
  if (wanted == "index") return Locator::kIndex;
  fail(ErrorKind::kInvalidArgument, "DEEPWOOD_LOCATOR is \"{}\", not one of canopy, index", wanted);
}

}  // namespace

Locators::Locators(const CellStore& store)
    : store_(store),
      forced_(forced_locator()),
      reclaimer_(store.context.budget.add_reclaimer(BlockCache::kHighRank + 1, [this](size_t) {
        std::shared_ptr<const Held> dropped;  // freed after the lock is gone
        const std::lock_guard lock(mutex_);
        dropped = std::move(held_);
      })) {}

double Locators::gain_per_row() const {
  const Totals& totals = store_.file.totals();
  const ReadCost cost = store_.file.source().cost();
  const double trees = totals.trees;
  const double levels = static_cast<double>(totals.canopy_cells) > trees ? 2 : 1;
  const double room = 0.6 * static_cast<double>(store_.context.budget.limit());
  const auto canopy = static_cast<double>(store_.canopy_memory());
  // For so many trees, or pages, when `needed` bytes compete for the cache.
  const auto reading = [&](double needed, double rounds, double bytes) {
    return std::max(0.0, 1 - room / needed) * (rounds * cost.latency + bytes / cost.bandwidth);
  };
  const auto walking = [&](double needed, double walks) {
    return walks * levels * kPerCanopyCell +
           reading(needed, std::min(walks, 1.0) * levels,
                   std::min(canopy, walks * levels * kReadAlignment));
  };
  const double ties = totals.unsettled_per_row;
  const double both = static_cast<double>(totals.index_bytes + BoxIndex::memory_size(store_.file)) +
                      std::min(ties, 1.0) * canopy;
  return walking(canopy, trees) - walking(both, ties) - trees * kPerFoundBox -
         totals.pages_per_row * kPerPage - reading(both, 1, totals.pages_per_row * kBoxPageSize);
}

// Rows together share their walks of the canopy. For single ones the index is read once the time
// that it would have saved pays for that.
bool Locators::prefers_index(size_t rows) {
  const Totals& totals = store_.file.totals();
  if (totals.index_pages == 0) return false;
  if (forced_) return *forced_ == Locator::kIndex;
  if (rows > 1) return false;
  const ReadCost cost = store_.file.source().cost();
  const double loading = 3 * cost.latency + totals.index_pages * 1e-6 +
                         static_cast<double>(totals.index_bytes) / cost.bandwidth;
  return gain_per_row() * static_cast<double>(single_rows_++) > loading;
}

// Threads that race each read a copy: a lock held over reads would hold up `fork`.
std::shared_ptr<const BoxIndex> Locators::index() {
  std::unique_lock lock(mutex_);
  std::shared_ptr<const Held> held = held_;
  lock.unlock();
  if (!held) {
    const WoodFile& file = store_.file;
    Budget& budget = store_.context.budget;
    const size_t size = BoxIndex::memory_size(file);
    const size_t spare = budget.limit() - std::min(budget.limit(), file.memory_size());
    if (file.totals().layout != Layout::kTrex || size + WoodFile::kStaging > spare / 3) return {};
    budget.reclaim(size + WoodFile::kStaging, BlockCache::kHighRank + 1);
    std::optional<Reservation> memory = budget.try_reserve(size);
    if (!memory) return {};
    held = std::make_shared<Held>(Held{std::move(*memory), BoxIndex(file)});
    lock.lock();
    if (!held_) held_ = held;
  }
  return {held, &held->index};
}

}  // namespace deepwood
