#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "io/base/fork.h"
#include "src/engine/cell_store.h"
#include "src/engine/chunk.h"
#include "src/engine/tree_view.h"

namespace deepwood {

// Picks the kernel for each job. A kernel is built once the time that it would have saved so far
// pays for building it, and if the budget has room; it is dropped when the budget needs that back.
// DEEPWOOD_KERNEL names one to use wherever it can be, or "stored" for none. Thread-safe.
class Planner {
 public:
  struct Resident {
    std::string_view name;
    std::optional<TreeView> view;  // the model that the kernel holds, if not the file's own
    std::unique_ptr<Kernel> kernel;
    Reservation memory;

    // The job as the kernel is to run it.
    Job viewing(const Job& job) const {
      return {view ? view->schema() : job.schema,
              job.features,
              job.binding,
              job.request,
              job.rows,
              job.width,
              job.first_input,
              view.has_value()};
    }
  };

  // The store must outlive the planner.
  explicit Planner(const CellStore& store);

  // Null if the job is best scored from the stored cells.
  std::shared_ptr<const Resident> choose(const Job& job);

  // What building the kernel for large batches takes; 0 if there is none.
  size_t resident_memory() const;

 private:
  struct Candidate {
    const KernelKind* kind;
    Forecast forecast;
    std::shared_ptr<const Resident> built;
    double regret = 0;  // seconds that it would have saved
  };
  struct Survey {
    std::vector<Candidate> candidates;
    std::shared_ptr<const Resident> for_one_row;  // one of theirs, once no other could gain on it
    double stored_seconds_per_row = 0;
    double stored_seconds_per_visit = 0;
  };

  Survey survey(Output output) const;
  double stored_seconds(const Survey& survey, size_t rows) const;
  std::shared_ptr<const Resident> build(Survey& survey, Candidate& candidate, const Job& job);
  void drop_kernels();

  const CellStore& store_;
  std::optional<std::string_view> forced_;
  ForkSafeMutex mutex_;
  // For the outputs that come from sums, for leaves, and for each tree's own.
  std::array<std::atomic<bool>, 3> surveyed_{};
  std::array<Survey, 3> surveys_;
  std::optional<uint32_t> building_;  // in which process, by fork_generation
  std::shared_ptr<void> reclaimer_;   // last, so that it goes first
};

}  // namespace deepwood
