#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include "src/engine/cell_store.h"
#include "src/engine/chunk.h"
#include "src/engine/offload_stats.h"

namespace deepwood {

struct Stats;

#ifdef DEEPWOOD_EMBEDDED
// The predict-only build has no devices, and needs none of their sources.
class Offload {
 public:
  explicit Offload(const CellStore& /*store*/) {}
  static bool considers(const Rows& /*rows*/) { return false; }
  static void run(const Job& /*job*/, const Rows& /*rows*/, const auto& /*on_cpu*/) {}
  static void describe(Stats& /*stats*/) {}
};
#else
// The offload scheduler of one model: it decides, job by job, between the CPU, a device and both.
// Thread-safe, and usable in a forked child.
class Offload {
 public:
  using OnCpu = std::function<void(const Job&)>;

  // The store must outlive it.
  explicit Offload(const CellStore& store);
  ~Offload();

  // False for every job that is plainly the CPU's, which then pays nothing more.
  bool considers(const Rows& rows) const {
    const auto* matrix = std::get_if<Matrix>(&rows.data);
    return rows.count >= least_rows_.load(std::memory_order_relaxed) ||
           (matrix != nullptr && matrix->on_device);
  }
  // Runs the whole job, whose rows those are. `on_cpu` gets the parts that no device does.
  void run(const Job& job, const Rows& rows, const OnCpu& on_cpu);

  // Adds the devices' part to the CPU's statistics.
  void describe(Stats& stats) const;

 private:
  class Scheduler;

  const CellStore& store_;
  std::atomic<size_t> least_rows_;
  std::unique_ptr<Scheduler> scheduler_;  // null if the context has no device to offer
};
#endif

}  // namespace deepwood
