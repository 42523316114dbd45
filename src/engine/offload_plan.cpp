#include "src/engine/offload_plan.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>

#include "io/base/size.h"
#include "src/engine/offload_finish.h"

namespace deepwood {
namespace {

// Of one thread. Run-time corrections scale them.
constexpr double kTerminalSeconds = 1.2e-9;   // to fetch, look up and add
constexpr double kStoredWalkSeconds = 45e-9;  // of a row, down one tree's stored cells
constexpr double kCellVisitSeconds = 3e-6;
constexpr size_t kMaxStagingBytes = size_t{32} << 20;
constexpr size_t kLongRun = size_t{1} << 22;

// To make a row's keys, and to take its sums through the head.
double row_handling_seconds(const Schema& schema) {
  return 1e-9 + 0.4e-9 * static_cast<double>(schema.slots.size()) +
         2e-9 * static_cast<double>(schema.sum_count());
}

class PlanSearch {
 public:
  PlanSearch(const CellStore& store, const Job& job, const Device& device, const DeviceTerms& terms,
             OffloadRoom room)
      : store_(store),
        job_(job),
        device_(device),
        terms_(terms),
        room_(room),
        trees_(store.file.tables().trees) {
    for (const TreeEntry& tree : trees_) {
      most_splits_ = std::max<size_t>(most_splits_, tree.splits);
      most_depth_ = std::max<size_t>(most_depth_, tree.depth);
      most_set_codes_ = std::max<size_t>(most_set_codes_, tree.set_codes);
    }
  }

  OffloadPlan best() {
    const DeviceTraits& traits = device_.traits();
    const size_t threads = store_.context.threads.size();
    const size_t feeders = std::clamp<size_t>(traits.lanes / 2, 1, threads);
    const bool whole = traits.adds && most_splits_ <= traits.max_tree_splits &&
                       most_depth_ <= traits.max_tree_depth;
    const size_t row_bytes = Chunk::memory_size(job_, 1024, false) / 1024 + 1;
    const size_t most_rows = std::clamp<size_t>(kMaxStagingBytes / row_bytes, 1, traits.chunk_rows);
    for (size_t rows = most_rows; rows > 0; rows /= 4) {
      for (size_t count = feeders; count > 0; count /= 4) {
        std::optional<OffloadPlan> plan;
        if (whole) plan = make(Yield::kSums, SIZE_MAX, rows, count);
        if (plan && plan->offer.streamed_bytes == 0 && 64 * rows >= most_rows) {
          return std::move(*plan);
        }
        consider(std::move(plan));
        consider(largest_tops(rows, count));
      }
    }
    if (best_) return std::move(*best_);
    if (least_host_ != SIZE_MAX) {
      fail(ErrorKind::kBudget, "scoring on {} needs at least {} more in the memory budget",
           traits.name, format_size(least_host_ - room_.host));
    }
    fail(ErrorKind::kUnsupported, "{} cannot hold the model: {}", traits.name, refusal_);
  }

 private:
  void consider(std::optional<OffloadPlan> plan) {
    if (!plan) return;
    // Smaller chunks come later, and keep the device less busy than its forecast allows for.
    const double seconds = device_seconds(terms_, plan->demand, kLongRun);
    if (seconds >= 0.8 * best_seconds_) return;
    best_seconds_ = seconds;
    best_ = std::move(plan);
  }

  std::optional<OffloadPlan> largest_tops(size_t rows, size_t feeders) {
    size_t high = device_.traits().max_tree_splits;
    if (auto plan = make(Yield::kTerminals, high, rows, feeders)) return plan;
    high = std::min(high, most_splits_);
    size_t low = 1;
    std::optional<OffloadPlan> found = make(Yield::kTerminals, low, rows, feeders);
    while (found && low + 1 + low / 32 < high) {
      const size_t middle = low + (high - low) / 2;
      std::optional<OffloadPlan> plan = make(Yield::kTerminals, middle, rows, feeders);
      (plan ? low : high) = middle;
      if (plan) found = std::move(plan);
    }
    return found;
  }

  // Returns whether any row may leave a top.
  bool cut(OffloadPlan& plan) const {
    Demand& demand = plan.demand;
    const TopLimits& limits = plan.limits;
    const size_t full = limits.depth < 32 ? (size_t{1} << limits.depth) - 1 : SIZE_MAX;
    bool has_exits = false;
    for (TreeEntry& top : plan.trees) {
      const TreeEntry tree = top;
      top.splits = std::min({size_t{tree.splits}, limits.splits, full});
      top.depth = std::min({size_t{tree.depth}, limits.depth, size_t{top.splits}});
      top.terms = 0;
      top.symmetric = 0;
      plan.host_memory += TerminalTable::memory_size(job_.schema, tree, top.splits);
      demand.host_seconds += kTerminalSeconds * (1 + tree.terms / (tree.splits + 1.0));
      has_exits |= top.splits < tree.splits || top.depth < tree.depth ||
                   (limits.split_cost != nullptr && tree.set_codes > 0);
      if (top.splits == tree.splits) continue;
      const double kept = static_cast<double>(top.splits) / tree.splits;
      top.set_codes = static_cast<uint32_t>(std::min(1.0, 2 * kept) * tree.set_codes);
      top.mean_depth = std::max(1.0, tree.mean_depth + std::log2(kept));
      // The hot part of a tree takes more than its share of rows.
      const double leaving = 1 - std::sqrt(kept);
      demand.host_seconds += leaving * kStoredWalkSeconds;
      demand.chunk_host_seconds +=
          kCellVisitSeconds *
          std::min((1 - kept) * tree.cells, leaving * static_cast<double>(demand.chunk_rows));
    }
    return has_exits;
  }

  std::optional<OffloadPlan> make(Yield yield, size_t splits, size_t rows, size_t feeders) {
    const DeviceTraits& traits = device_.traits();
    OffloadPlan plan;
    plan.yield = yield;
    plan.limits = {splits, traits.max_tree_depth, traits.split_cost};
    plan.trees.assign(trees_.begin(), trees_.end());
    plan.device_room = room_.device;
    plan.lanes_each = traits.lanes >= 2 ? 2 : 1;
    plan.staging = Chunk::memory_size(job_, rows, false) + Chunk::least_memory(job_.schema);
    plan.host_memory = feeders * plan.lanes_each * plan.staging + memory_of(plan.trees);
    Demand& demand = plan.demand;
    demand.chunk_rows = rows;
    demand.feeders = feeders;
    demand.host_seconds = row_handling_seconds(job_.schema);
    if (yield == Yield::kTerminals) {
      const bool has_exits = cut(plan);
      plan.host_memory += feeders * Finisher::memory_size(store_, rows, has_exits);
      plan.loading_memory = tops_reading_ + 2 * memory_to_cut(most_splits_, most_set_codes_);
    } else {
      plan.loading_memory = whole_reading_;
    }

    plan.offer = device_.offer(plan.placement(job_.schema));
    const Offer& offer = plan.offer;
    if (!offer.refusal.empty()) {
      refusal_ = offer.refusal;
      return std::nullopt;
    }
    plan.host_memory += offer.host_memory;
    if (plan.host_memory + plan.loading_memory > room_.host) {
      least_host_ = std::min(least_host_, plan.host_memory + plan.loading_memory);
      return std::nullopt;
    }
    demand.upload_bytes = offer.upload_bytes_per_row;
    demand.download_bytes = offer.download_bytes_per_row;
    demand.kernel_seconds = offer.kernel_seconds_per_row * terms_.kernel_factor;
    demand.chunk_upload_bytes = static_cast<double>(offer.streamed_bytes);
    return plan;
  }

  const CellStore& store_;
  const Job& job_;
  const Device& device_;
  const DeviceTerms& terms_;
  OffloadRoom room_;
  std::span<const TreeEntry> trees_;
  size_t whole_reading_ = memory_to_read_trees(store_.file, Notes::kSkip);
  size_t tops_reading_ = memory_to_read_trees(store_.file, Notes::kRead);
  size_t most_splits_ = 0;
  size_t most_depth_ = 0;
  size_t most_set_codes_ = 0;

  std::optional<OffloadPlan> best_;
  double best_seconds_ = std::numeric_limits<double>::infinity();
  std::string refusal_;
  size_t least_host_ = SIZE_MAX;  // of the plans that only the host had no room for
};

}  // namespace

OffloadPlan plan_offload(const CellStore& store, const Job& job, const Device& device,
                         const DeviceTerms& terms, OffloadRoom room) {
  return PlanSearch(store, job, device, terms, room).best();
}

double steps_per_row(std::span<const TreeEntry> trees) {
  double steps = 1;
  for (const TreeEntry& tree : trees) steps += 1 + tree.mean_depth;
  return steps;
}

double count_splits(std::span<const TreeEntry> trees) {
  double splits = 1;
  for (const TreeEntry& tree : trees) splits += tree.splits;
  return splits;
}

Demand guess_demand(const CellStore& store, const DeviceTerms& terms) {
  const Schema& schema = store.file.schema();
  return {.upload_bytes = static_cast<double>(schema.slots.size() * key_size(schema)),
          .download_bytes = static_cast<double>(schema.sum_count() * key_size(schema)),
          .kernel_seconds = steps_per_row(store.file.tables().trees) * terms.step_seconds,
          .host_seconds = row_handling_seconds(schema),
          .chunk_rows = size_t{1} << 16,
          .feeders = store.context.threads.size()};
}

CpuForecast::CpuForecast(const CellStore& store)
    : store_(store),
      host_seconds_(row_handling_seconds(store.file.schema())),
      stored_seconds_(kStoredWalkSeconds * store.file.totals().trees) {
  for (const KernelKind& kind : kernel_kinds()) {
    const auto forecast = kind.forecast(store.isa, store.file.schema(), store.file.tables().trees);
    if (forecast && forecast->memory < store.context.budget.limit()) {
      kernels_.push_back(forecast->cost);
    }
  }
}

double CpuForecast::seconds(size_t rows) const {
  const Totals& totals = store_.file.totals();
  const auto count = static_cast<double>(rows);
  const size_t visits = std::min<size_t>(rows * totals.trees, totals.cells);
  double seconds = count * stored_seconds_ + static_cast<double>(visits) * kCellVisitSeconds;
  for (const Cost& cost : kernels_) seconds = std::min(seconds, cost.seconds(rows));
  seconds += 0.2e-6 + count * host_seconds_;
  const auto threads = static_cast<double>(store_.context.threads.size());
  return seconds / std::clamp(seconds / 60e-6, 1.0, threads);
}

}  // namespace deepwood
