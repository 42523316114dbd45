#include "src/engine/stored_plan.h"

#include <algorithm>
#include <cmath>

#include "src/engine/curve_run.h"

namespace deepwood {
namespace {

// Past this, a sweep of the file costs little beside its rows, and their keys miss the cache.
constexpr size_t kMaxChunkRows = size_t{1} << 20;
// Walks in one descent, if it has more than one tree: enough to keep the device's queue full.
constexpr size_t kGroupWalks = size_t{1} << 14;
// Walks in a run along the curve; more would miss the processor's cache.
constexpr size_t kRunWalks = size_t{1} << 18;
constexpr size_t kFewRows = 256;
constexpr size_t kMaxStaging = size_t{2} << 20;
// A distant source fills the staging only once in each round trip.
constexpr size_t kMaxDistantStaging = size_t{16} << 20;

size_t divide_up(size_t a, size_t b) { return (a + b - 1) / b; }

// The greatest count from 1 to `most` that fits, or 1.
size_t largest(size_t most, const std::function<bool(size_t)>& fits) {
  if (fits(most)) return most;
  size_t low = 1;
  while (most - low > 1) {
    const size_t middle = low + (most - low) / 2;
    (fits(middle) ? low : most) = middle;
  }
  return low;
}

// Whether runs along the curve, which read a cell once for each run that reaches it, cost less than
// taking all rows through a few trees at a time, which reads each cell once but on its own.
bool gains_from_curve(const WoodFile& file, size_t rows, size_t spare) {
  const Totals& totals = file.totals();
  const size_t walks = rows * totals.trees;
  const bool is_one_group = walks <= kGroupWalks && walks * 256 <= spare;
  if (totals.layout != Layout::kTrex || rows == 1 || walks == 0 || is_one_group) return false;
  // A distant file is read through its gaps, so each group of trees would fetch most of it.
  if (file.is_distant()) return true;
  if (2 * totals.cell_bytes <= spare) return false;

  constexpr double kMergedRead = 24 << 10;
  const ReadCost cost = file.source().cost();
  const auto run = static_cast<double>(
      std::clamp<size_t>(std::min(spare / 1024, kRunWalks) / totals.trees, 1, rows));
  // A run's reads grow about as the square root of its rows.
  const double reads = static_cast<double>(rows) / std::sqrt(run) * totals.reads_per_row;
  return reads * (cost.per_read + kMergedRead / cost.bandwidth) <
         static_cast<double>(std::min<size_t>(walks, totals.cells)) * cost.per_read;
}

class StoredPlanner {
 public:
  StoredPlanner(const CellStore& store, const Job& job)
      : store_(store), job_(job), file_(store.file), budget_(store.context.budget) {
    size_.leaf_ids = job.request.output == Output::kLeaf;
    size_.staging = least_staging_;
    for (const TreeEntry& tree : file_.tables().trees) {
      size_.cells_per_tree = std::max<size_t>(size_.cells_per_tree, tree.cells);
    }
  }

  StoredPlan run() {
    choose_way();
    const size_t least = memory();
    ask_for_all();
    const size_t most = std::max(least, std::min(memory(), spare_ - cache_room(least)));
    budget_.reclaim(most, BlockCache::kNormalRank + 1);
    plan_.memory = budget_.reserve_working(least, most, "scoring from the file");
    if (memory() > plan_.memory.size()) shrink_to(plan_.memory.size(), least);

    // A sweep would only churn a cache that cannot hold the file.
    const bool sweeps = 4 * size_.rows >= size_.cells_per_tree && size_.cells_per_tree > 4;
    plan_.keeps_leaves = !sweeps || 2 * file_.totals().cell_bytes <= spare_;
    return std::move(plan_);
  }

 private:
  size_t memory() const {
    size_t worker = Descent::memory_size(file_, size_);
    if (plan_.index) worker += CurveRun::memory_size(file_, size_.rows, plan_.locator);
    return Chunk::memory_size(job_, plan_.chunk_rows, false) +
           (plan_.index ? plan_.chunk_rows * sizeof(CurvePlace) : 0) + plan_.workers * worker;
  }

  // Room for the canopy comes first, since without it every row pays for several rounds of reads.
  // A few rows also leave room for all other cells, if that is enough to end their reads.
  size_t cache_room(size_t least) const {
    const Totals& totals = file_.totals();
    const size_t most = (spare_ - std::min(spare_, least)) / 4 * 3;
    const size_t index = plan_.locator == Locator::kIndex ? totals.index_bytes : 0;
    const size_t canopy = store_.canopy_memory() + index;
    const size_t all =
        canopy + BlockCache::footprint(totals.cells, totals.cell_bytes, totals.cell_size);
    return rows_ < kFewRows && totals.compressed == 0 && all <= most ? all : std::min(canopy, most);
  }

  void choose_way() {
    const bool by_index = store_.locators.prefers_index(job_.rows);
    if (!by_index && !gains_from_curve(file_, rows_, spare_)) return;
    const Locator locator = by_index ? Locator::kIndex : Locator::kCanopy;
    if (2 * (memory() + CurveRun::memory_size(file_, 1, locator)) > spare_) return;
    plan_.index = store_.locators.index();
    if (!plan_.index) return;
    plan_.locator = locator;
    spare_ -= BoxIndex::memory_size(file_);
  }

  void ask_for_all() {
    plan_.chunk_rows = size_.rows = rows_;
    size_.trees = std::clamp<size_t>(kGroupWalks / rows_, 1, trees_);
    if (plan_.index) {
      size_.trees = std::min(trees_, kGroupWalks);
      size_.rows = plan_.locator == Locator::kIndex ? 1 : std::min(rows_, kRunWalks / size_.trees);
    }
    const size_t pieces =
        plan_.index ? divide_up(rows_, size_.rows) : divide_up(trees_, size_.trees);
    plan_.workers = std::min(store_.context.threads.size(), pieces);
    const size_t most = file_.is_distant() ? kMaxDistantStaging : kMaxStaging;
    size_.staging =
        std::max(least_staging_, std::min(size_.rows * size_.trees * 2 * least_staging_, most));
  }

  void shrink_to(size_t room, size_t least) {
    const Descent::Size wanted = size_;
    size_ = {1, 1, least_staging_, wanted.cells_per_tree, wanted.leaf_ids};
    plan_.chunk_rows = 1;
    plan_.workers = std::clamp<size_t>(room / (8 * least), 1, plan_.workers);
    // A few rows need many reads in flight; a sweep needs its rows more.
    const size_t eighths = rows_ < kFewRows && !(plan_.index && wanted.rows > 1) ? 6
                           : plan_.index                                         ? 2
                                                                                 : 1;
    size_.staging =
        std::min(wanted.staging, least_staging_ + (room - memory()) / plan_.workers * eighths / 8);

    const auto grow = [&](size_t& count, size_t most, size_t within) {
      count = largest(most, [&](size_t n) { return count = n, memory() <= within; });
    };
    if (plan_.index) {
      grow(size_.trees, wanted.trees, room);
      grow(plan_.chunk_rows, rows_, (room + memory()) / 2);
      grow(size_.rows, std::min(wanted.rows, plan_.chunk_rows), room);
      return;
    }
    const size_t fitting = largest(
        rows_, [&](size_t n) { return plan_.chunk_rows = size_.rows = n, memory() <= room; });
    plan_.chunk_rows = size_.rows = divide_up(job_.rows, divide_up(job_.rows, fitting));
    grow(size_.trees, std::max(wanted.trees, std::min(trees_, kGroupWalks / size_.rows)), room);
  }

  const CellStore& store_;
  const Job& job_;
  const WoodFile& file_;
  Budget& budget_;
  const size_t trees_ = std::max<size_t>(file_.totals().trees, 1);
  const size_t rows_ =
      std::min({job_.rows, job_.request.chunk_rows == 0 ? job_.rows : job_.request.chunk_rows,
                kMaxChunkRows});
  const size_t least_staging_ = UnitReader::least_staging(file_);
  size_t spare_ = budget_.limit() - std::min(budget_.limit(), file_.memory_size());
  StoredPlan plan_;
  Descent::Size& size_ = plan_.descent;
};

}  // namespace

size_t least_stored_memory(const WoodFile& file, bool leaf_ids) {
  return Chunk::least_memory(file.schema()) +
         Descent::memory_size(file,
                              {.staging = UnitReader::least_staging(file), .leaf_ids = leaf_ids});
}

StoredPlan plan_stored(const CellStore& store, const Job& job) {
  return StoredPlanner(store, job).run();
}

}  // namespace deepwood
