#include "src/engine/stored_plan.h"

#include <algorithm>

namespace deepwood {
namespace {

// Past this, a sweep of the file costs little beside its rows, and their keys miss the cache.
constexpr size_t kMaxChunkRows = size_t{1} << 20;
// Walks in one descent, if it has more than one tree: enough to keep the device's queue full.
constexpr size_t kGroupWalks = size_t{1} << 14;
constexpr size_t kMaxStaging = size_t{2} << 20;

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

}  // namespace

size_t least_stored_memory(const WoodFile& file, bool leaf_ids) {
  return Chunk::least_memory(file.schema()) +
         Descent::memory_size(file,
                              {.staging = UnitReader::least_staging(file), .leaf_ids = leaf_ids});
}

StoredPlan plan_stored(const CellStore& store, const Job& job) {
  const WoodFile& file = store.file;
  Context& context = store.context;
  const size_t trees = std::max<size_t>(file.totals().trees, 1);
  StoredPlan plan;
  Descent::Size& size = plan.descent;
  size.leaf_ids = job.request.output == Output::kLeaf;
  size.staging = UnitReader::least_staging(file);
  for (const TreeEntry& tree : file.tables().trees) {
    size.cells_per_tree = std::max<size_t>(size.cells_per_tree, tree.cells);
  }
  const auto memory = [&] {
    return Chunk::memory_size(job, size.rows, false) +
           plan.workers * Descent::memory_size(file, size);
  };
  const size_t least = memory();
  const size_t least_staging = size.staging;

  const size_t asked = job.request.chunk_rows == 0 ? kMaxChunkRows : job.request.chunk_rows;
  const size_t rows = std::min({job.rows, asked, kMaxChunkRows});
  size.rows = rows;
  size.trees = std::clamp<size_t>(kGroupWalks / rows, 1, trees);
  plan.workers = std::min(context.threads.size(), divide_up(trees, size.trees));
  size.staging =
      std::max(least_staging, std::min(rows * size.trees * 2 * least_staging, kMaxStaging));

  // Room for the canopy comes first, since without it every row pays for several rounds of reads.
  Budget& budget = context.budget;
  const size_t spare = budget.limit() - std::min(budget.limit(), file.memory_size());
  const size_t canopy = std::min(store.canopy_memory(), spare / 4 * 3);
  const size_t most = std::max(least, std::min(memory(), spare - canopy));
  budget.reclaim(most, BlockCache::kNormalRank + 1);
  plan.memory = budget.reserve_working(least, most, "scoring from the file");

  if (const size_t room = plan.memory.size(); memory() > room) {
    const size_t group = size.trees;
    const size_t staging = size.staging;
    size = {1, 1, least_staging, size.cells_per_tree, size.leaf_ids};
    plan.workers = std::clamp<size_t>(room / (8 * least), 1, plan.workers);
    // A few rows need many reads in flight; a sweep needs its rows more.
    const size_t share = (room - memory()) / plan.workers * (rows < 256 ? 6 : 1) / 8;
    size.staging = std::min(staging, least_staging + share);
    const size_t fitting = largest(rows, [&](size_t n) { return size.rows = n, memory() <= room; });
    size.rows = divide_up(job.rows, divide_up(job.rows, fitting));
    size.trees = largest(std::max(group, std::min(trees, kGroupWalks / size.rows)),
                         [&](size_t n) { return size.trees = n, memory() <= room; });
  }

  // A sweep would only churn a cache that cannot hold the file.
  const bool sweeps = 4 * size.rows >= size.cells_per_tree && size.cells_per_tree > 4;
  plan.keeps_leaves = !sweeps || 2 * file.totals().cell_bytes <= spare;
  return plan;
}

}  // namespace deepwood
