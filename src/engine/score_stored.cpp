#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <optional>

#include "accel/leaves.h"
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

class StoredJob {
 public:
  StoredJob(const CellStore& store, const Job& job)
      : store_(store),
        job_(job),
        trees_(store.file.tables().trees),
        destinations_(job.schema),
        plan_(plan_stored(store, job)),
        memory_(Chunk::memory_size(job, plan_.descent.rows, false)),
        chunk_(job, plan_.descent.rows, false, memory_.data()),
        descents_(plan_.workers) {}

  void run() {
    for (first_ = 0; first_ < job_.rows; first_ += count_) {
      count_ = std::min(plan_.descent.rows, job_.rows - first_);
      column_ = 0;
      chunk_.load(first_, count_);
      Turns turns;
      store_.context.threads.run(plan_.workers, [&](size_t worker) {
        try {
          work(worker, turns);
        } catch (...) {
          turns.pass(true);
          throw;
        }
      });
      chunk_.finish();
    }
  }

 private:
  void work(size_t worker, Turns& turns) {
    std::optional<Descent>& slot = descents_[worker];
    Descent& descent = slot ? *slot : slot.emplace(store_, plan_.descent, plan_.keeps_leaves);
    const size_t step = plan_.descent.trees;
    while (const auto group = turns.take((trees_.size() + step - 1) / step)) {
      const auto trees =
          trees_.subspan(*group * step, std::min(step, trees_.size() - *group * step));
      descent.run(trees, chunk_.keys(), count_);
      if (!turns.wait_for(*group)) return;
      for (size_t t = 0; t < trees.size(); ++t) deliver(descent.results(t), trees[t]);
      turns.pass(false);
      if (worker == 0) job_.poll();
    }
  }

  void deliver(const double* results, const TreeEntry& tree) {
    if (comes_from_sums(job_.request.output)) {
      return add_results(results, destinations_.of(tree.role()), count_, chunk_.sums());
    }
    const size_t width = job_.request.output == Output::kLeaf ? 1 : tree.width;
    for (size_t r = 0; r < count_; ++r) {
      for (size_t k = 0; k < width; ++k) job_.put(first_ + r, column_ + k, *results++);
    }
    column_ += width;
  }

  const CellStore& store_;
  const Job& job_;
  std::span<const TreeEntry> trees_;
  Destinations destinations_;
  StoredPlan plan_;
  AlignedBuffer memory_;
  Chunk chunk_;
  std::vector<std::optional<Descent>> descents_;  // by worker
  size_t first_ = 0;
  size_t count_ = 0;
  size_t column_ = 0;  // of the next tree's answers
};

}  // namespace

void add_results(const double* results, const Destination& to, size_t rows, const Sums& sums) {
  with_real(to.precision, [&]<class Real>(Real) {
    for (size_t k = 0; k < to.width; ++k) {
      Real* column = sums.column<Real>(to.sum + k);
      for (size_t r = 0; r < rows; ++r) column[r] += static_cast<Real>(results[r * to.width + k]);
    }
  });
}

void score_stored(const CellStore& store, const Job& job) { StoredJob(store, job).run(); }

}  // namespace deepwood
