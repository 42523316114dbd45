#include <algorithm>
#include <optional>
#include <vector>

#include "io/base/aligned_buffer.h"
#include "io/base/share_out.h"
#include "src/engine/scoring.h"

namespace deepwood {
namespace {

constexpr size_t kStackBytes = size_t{16} << 10;  // what a small job takes without the budget
// A chunk stays in the second-level cache, unless the model is larger and better read less often.
constexpr size_t kCachedChunkBytes = size_t{256} << 10;
constexpr size_t kMaxChunkBytes = size_t{16} << 20;
constexpr double kWorthAThread = 60e-6;  // seconds

struct Plan {
  size_t rows;  // a chunk's
  size_t capacity;
  size_t chunk_bytes;
  size_t worker_bytes;
};

Plan plan_for(const Kernel::Needs& needs, const Job& job, size_t rows) {
  const size_t capacity = needs.whole_tiles ? needs.chunk_rows : rows;
  const size_t bytes = Chunk::memory_size(job, capacity, needs.whole_tiles);
  return {rows, capacity, bytes, bytes + needs.scratch};
}

void score_chunk(const Kernel& kernel, Chunk& chunk, size_t first, size_t count,
                 std::byte* scratch) {
  chunk.load(first, count);
  kernel.accumulate(chunk.keys(), count, chunk.sums(), scratch);
  chunk.finish();
}

void score_in_parallel(Context& context, const Kernel& kernel, const Job& job, const Plan& plan,
                       size_t workers) {
  struct alignas(64) Worker {
    AlignedBuffer memory;
    std::optional<Chunk> chunk;
  };
  std::vector<Worker> all(workers);
  const size_t chunks = (job.rows + plan.rows - 1) / plan.rows;
  share_out(context.threads, workers, chunks, [&](size_t worker, size_t number) {
    auto& [memory, chunk] = all[worker];
    if (!chunk) {
      memory = context.scratch.take(plan.worker_bytes);
      chunk.emplace(job, plan.capacity, kernel.needs().whole_tiles, memory.data());
    }
    const size_t first = number * plan.rows;
    score_chunk(kernel, *chunk, first, std::min(plan.rows, job.rows - first),
                memory.data() + plan.chunk_bytes);
    if (worker == 0) job.poll();
  });
  for (Worker& worker : all) {
    if (worker.chunk) context.scratch.give_back(std::move(worker.memory));
  }
}

}  // namespace

bool score_resident(Context& context, const Kernel& kernel, const Job& job) {
  const Kernel::Needs& needs = kernel.needs();
  const size_t asked = job.request.chunk_rows == 0 ? job.rows : job.request.chunk_rows;
  Plan plan = plan_for(needs, job, std::min({job.rows, asked, needs.chunk_rows}));
  const double seconds = needs.cost.seconds(job.rows);
  if (plan.rows == job.rows && plan.worker_bytes <= kStackBytes && seconds < 2 * kWorthAThread) {
    alignas(64) std::byte memory[kStackBytes];
    Chunk chunk(job, plan.capacity, needs.whole_tiles, memory);
    score_chunk(kernel, chunk, 0, job.rows, memory + plan.chunk_bytes);
    return true;
  }

  const size_t tiles = (job.rows + needs.cost.tile_rows - 1) / needs.cost.tile_rows;
  size_t workers = std::clamp<size_t>(static_cast<size_t>(std::min(seconds / kWorthAThread, 1e6)),
                                      1, std::min(context.threads.size(), tiles));
  // Chunks of one size, as many for each worker, where the kernel does not fix their size.
  const auto fit = [&](size_t room) {
    if (needs.whole_tiles) return;
    while (plan.rows > 1 && plan.worker_bytes > room)
      plan = plan_for(needs, job, plan.rows * 3 / 4);
    const size_t rounds = (job.rows + plan.rows * workers - 1) / (plan.rows * workers);
    plan = plan_for(needs, job, (job.rows + rounds * workers - 1) / (rounds * workers));
  };
  fit(std::clamp(needs.memory, kCachedChunkBytes, kMaxChunkBytes) + needs.scratch);

  const size_t least = plan_for(needs, job, 1).worker_bytes;
  const size_t most = std::max(least, workers * plan.worker_bytes);
  Reservation memory;
  try {
    context.budget.reclaim(most, BlockCache::kNormalRank + 1);
    memory = context.budget.reserve_working(least, most, "scoring");
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kBudget) throw;
    return false;
  }
  workers = std::clamp<size_t>(memory.size() / least, 1, workers);
  fit(memory.size() / workers);
  score_in_parallel(context, kernel, job, plan, workers);
  return true;
}

}  // namespace deepwood
