#include <algorithm>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>

#include "accel/leaves.h"
#include "src/engine/curve_run.h"
#include "src/engine/scoring.h"
#include "src/engine/stored_plan.h"

namespace deepwood {
namespace {

// Hands out groups of trees, and lets their results through in the same order.
class Turns {
 public:
  std::optional<size_t> take(size_t groups) {
    const std::lock_guard lock(mutex_);
    return failed_ || taken_ == groups ? std::nullopt : std::optional(taken_++);
  }
  // False if a group before it failed.
  bool wait_for(size_t group) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return failed_ || done_ == group; });
    return !failed_;
  }
  void pass(bool failed) {
    const std::lock_guard lock(mutex_);
    ++done_;
    failed_ |= failed;
    changed_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  size_t taken_ = 0;
  size_t done_ = 0;
  bool failed_ = false;
};

// `row_of` gives the row of each result.
template <class RowOf>
void add_to_rows(const double* results, const Destination& to, size_t count, const Sums& sums,
                 const RowOf& row_of) {
  with_real(to.precision, [&]<class Real>(Real) {
    for (size_t k = 0; k < to.width; ++k) {
      Real* column = sums.column<Real>(to.sum + k);
      for (size_t r = 0; r < count; ++r) {
        column[row_of(r)] += static_cast<Real>(results[r * to.width + k]);
      }
    }
  });
}

class StoredJob {
 public:
  StoredJob(const CellStore& store, const Job& job)
      : store_(store),
        job_(job),
        trees_(store.file.tables().trees),
        destinations_(job.schema),
        plan_(plan_stored(store, job)),
        memory_(Chunk::memory_size(job, plan_.chunk_rows, false)),
        chunk_(job, plan_.chunk_rows, false, memory_.data()),
        workers_(plan_.workers) {}

  void run() {
    for (first_ = 0; first_ < job_.rows; first_ += count_) {
      count_ = std::min(plan_.chunk_rows, job_.rows - first_);
      column_ = 0;
      chunk_.load(first_, count_);
      if (plan_.index)
        sort_along_curve(plan_.index->space, job_.schema, chunk_.keys(), count_, order_);
      Turns turns;
      store_.context.threads.run(plan_.workers, [&](size_t worker) {
        try {
          plan_.index ? take_runs(worker, turns) : take_groups(worker, turns);
        } catch (...) {
          turns.pass(true);
          throw;
        }
      });
      chunk_.finish();
    }
    store_.locators.record(plan_.locator);
  }

 private:
  struct Worker {
    std::optional<Descent> descent;
    std::optional<CurveRun> run;
  };

  Descent& descent_of(size_t worker) {
    std::optional<Descent>& slot = workers_[worker].descent;
    return slot ? *slot : slot.emplace(store_, plan_.descent, plan_.keeps_leaves);
  }

  std::span<const TreeEntry> group_from(size_t first) const {
    return trees_.subspan(first, std::min(plan_.descent.trees, trees_.size() - first));
  }

  void take_groups(size_t worker, Turns& turns) {
    Descent& descent = descent_of(worker);
    const size_t step = plan_.descent.trees;
    while (const auto group = turns.take((trees_.size() + step - 1) / step)) {
      const auto trees = group_from(*group * step);
      descent.run(trees, chunk_.keys(), count_);
      if (!turns.wait_for(*group)) return;
      deliver(descent, trees, count_, std::identity(), column_);
      turns.pass(false);
      if (worker == 0) job_.poll();
    }
  }

  // Runs share no rows, so they need not wait for their turns.
  void take_runs(size_t worker, Turns& turns) {
    Descent& descent = descent_of(worker);
    const size_t step = plan_.descent.rows;
    std::optional<CurveRun>& run = workers_[worker].run;
    if (!run) run.emplace(store_, *plan_.index, step, plan_.locator);
    while (const auto number = turns.take((count_ + step - 1) / step)) {
      const auto rows =
          std::span(order_).subspan(*number * step, std::min(step, count_ - *number * step));
      run->load(chunk_.keys(), rows, descent);
      for (size_t first = 0, column = 0; first < trees_.size(); first += plan_.descent.trees) {
        const auto trees = group_from(first);
        run->descend(descent, trees, first);
        deliver(
            descent, trees, rows.size(), [&](size_t r) { return rows[r].second; }, column);
      }
      if (worker == 0) job_.poll();
    }
  }

  // `column` is that of the next tree's answers.
  template <class RowOf>
  void deliver(const Descent& descent, std::span<const TreeEntry> trees, size_t count,
               const RowOf& row_of, size_t& column) {
    for (size_t t = 0; t < trees.size(); ++t) {
      const double* results = descent.results(t);
      if (comes_from_sums(job_.request.output)) {
        add_to_rows(results, destinations_.of(trees[t].role()), count, chunk_.sums(), row_of);
        continue;
      }
      const size_t width = job_.request.output == Output::kLeaf ? 1 : trees[t].width;
      for (size_t r = 0; r < count; ++r) {  // a kernel's sum starts at zero, so it is never -0.0
        for (size_t k = 0; k < width; ++k)
          job_.put(first_ + row_of(r), column + k, *results++ + 0.0);
      }
      column += width;
    }
  }

  const CellStore& store_;
  const Job& job_;
  std::span<const TreeEntry> trees_;
  Destinations destinations_;
  StoredPlan plan_;
  AlignedBuffer memory_;
  Chunk chunk_;
  std::vector<Worker> workers_;
  std::vector<CurvePlace> order_;
  size_t first_ = 0;
  size_t count_ = 0;
  size_t column_ = 0;
};

}  // namespace

void add_results(const double* results, const Destination& to, size_t rows, const Sums& sums) {
  add_to_rows(results, to, rows, sums, std::identity());
}

void score_stored(const CellStore& store, const Job& job) { StoredJob(store, job).run(); }

}  // namespace deepwood
