#include "src/engine/early_exit.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>
#include <numeric>
#include <optional>

#include "src/engine/descent.h"
#include "src/engine/head_limits.h"
#include "src/engine/stopping_rule.h"
#include "src/engine/working_memory.h"

namespace deepwood {
namespace {

constexpr size_t kFewestTrees = 32;
constexpr size_t kMostRoundRows = size_t{1} << 18;
constexpr size_t kRoundWalks = size_t{1} << 14;

bool averages(const Head& head) {
  return std::ranges::count(head.link, Op::kAverage, &Step::op) > 0 ||
         std::ranges::any_of(head.to_margin, [](const Step& step) {
           return step.op == Op::kAverage || step.op == Op::kDivide;
         });
}

bool can_be_limited(const CellStore& store, const Head& head) {
  const auto is_bounded = [](const TreeEntry& tree) {
    return std::isfinite(tree.greatest - tree.least);
  };
  return has_limits(head.to_margin) && has_limits(head.link) && has_limits(head.to_label) &&
         std::ranges::all_of(store.file.tables().trees, is_bounded);
}

void check_sampling(const CellStore& store, const Job& job) {
  const Request& request = job.request;
  if (!(request.tolerance > 0 && request.confidence > 0 && request.confidence < 1)) {
    fail(ErrorKind::kInvalidArgument,
         "the tolerance is {} and the confidence {}, but they must be above 0 and between 0 and 1",
         request.tolerance, request.confidence);
  }
  if (!comes_from_sums(request.output)) {
    fail(ErrorKind::kInvalidArgument, "a tolerance is only for scores, margins and labels");
  }
  if (!averages(job.schema.head) || !can_be_limited(store, job.schema.head)) {
    fail(ErrorKind::kInvalidArgument,
         "a tolerance needs a forest that averages constant leaves, such as a random forest");
  }
}

class Rounds {
 public:
  Rounds(const CellStore& store, const Job& job, const StoppingKind& kind,
         const Descent::Size& size, size_t workers)
      : store_(store),
        job_(job),
        size_(size),
        rule_(kind.make(job, store.file.tables().trees, store.file.header().id[0])),
        memory_(Chunk::memory_size(job, size.rows, false)),
        chunk_(job, size.rows, false, memory_.data()),
        descents_(workers) {}

  void run() {
    for (size_t first = 0; first < job_.rows; first += size_.rows) {
      open_.resize(std::min(size_.rows, job_.rows - first));
      std::iota(open_.begin(), open_.end(), 0);
      chunk_.load(first, open_.size());
      rule_->start(chunk_.sums(), first, open_.size());
      for (size_t round = 0, begin = 0; !open_.empty(); ++round) {
        const size_t end = rule_->round_ends()[round];
        score(rule_->trees().subspan(begin, end - begin));
        drop_settled(round);
        begin = end;
      }
      chunk_.finish();
    }
  }

 private:
  // Each worker takes a group of trees at a time, and the rule gets their results in order.
  void score(std::span<const TreeEntry> trees) {
    // A sweep would only churn a cache that cannot hold the file.
    const bool keeps_leaves = 4 * size_.rows < size_.cells_per_tree ||
                              2 * store_.file.totals().cell_bytes <= store_.context.budget.limit();
    while (!trees.empty()) {
      const auto now = trees.first(std::min(trees.size(), size_.trees * descents_.size()));
      const size_t each = (now.size() + descents_.size() - 1) / descents_.size();
      const size_t groups = (now.size() + each - 1) / each;
      std::atomic<size_t> next{0};
      store_.context.threads.run(groups, [&](size_t /*worker*/) {
        for (size_t group = 0; (group = next++) < groups;) {
          if (!descents_[group]) descents_[group].emplace(store_, size_, keeps_leaves);
          const auto own = now.subspan(group * each, std::min(each, now.size() - group * each));
          descents_[group]->run(own, chunk_.keys(), open_.size());
        }
      });
      for (size_t t = 0; t < now.size(); ++t) {
        rule_->add(now[t], descents_[t / each]->results(t % each), open_);
      }
      trees = trees.subspan(now.size());
      job_.poll();
    }
  }

  // The open rows' keys move up; their sums stay where they are.
  void drop_settled(size_t round) {
    auto* keys = static_cast<std::byte*>(chunk_.keys().keys);
    const size_t stride = chunk_.keys().row_stride * key_size(job_.schema);
    size_t kept = 0;
    for (size_t i = 0; i < open_.size(); ++i) {
      if (rule_->settle(round, open_[i])) continue;
      std::memmove(keys + kept * stride, keys + i * stride, stride);
      open_[kept++] = open_[i];
    }
    open_.resize(kept);
  }

  const CellStore& store_;
  const Job& job_;
  Descent::Size size_;
  std::unique_ptr<StoppingRule> rule_;
  AlignedBuffer memory_;
  Chunk chunk_;
  std::vector<std::optional<Descent>> descents_;
  std::vector<uint32_t> open_;  // the chunk's rows that are not settled
};

}  // namespace

bool exits_early(const CellStore& store, const Job& job) {
  const Request& request = job.request;
  const bool samples = request.tolerance != 0;
  if (samples) check_sampling(store, job);
  if (request.early_exit == EarlyExit::kNever || (!samples && request.output != Output::kLabel)) {
    return false;
  }
  if (request.early_exit == EarlyExit::kAlways) return true;
  // Boosted labels are seldom certain early. Where trees share their reads, each round would repeat
  // them; and a distant file would wait for each.
  const Totals& totals = store.file.totals();
  return totals.trees >= kFewestTrees && !store.file.is_distant() &&
         totals.reads_per_row * (samples ? 3 : 1.5) >= totals.trees && averages(job.schema.head);
}

bool score_in_rounds(const CellStore& store, const Job& job) {
  if (!can_be_limited(store, job.schema.head)) return false;
  const WoodFile& file = store.file;
  const StoppingKind& kind = job.request.tolerance != 0 ? kSampledTrees : kExactLabels;
  const size_t trees = file.totals().trees;
  const Descent::Size least = least_walk_size<Descent::Size>(file);
  Descent::Size size = least;
  size.rows = std::min(job.rows, kMostRoundRows);
  if (job.request.chunk_rows > 0) size.rows = std::min(size.rows, job.request.chunk_rows);
  size.trees = std::clamp<size_t>(kRoundWalks / size.rows, 1, trees + 1);
  size.staging =
      std::max(least.staging, std::min(size.rows * size.trees * least.staging, size_t{2} << 20));
  size_t workers = std::clamp<size_t>(trees / size.trees, 1, store.context.threads.size());
  Reservation memory;
  try {
    memory = fit_walk(store, "stopping early", least, size, workers,
                      [&](const Descent::Size& tried, size_t count) {
                        return Chunk::memory_size(job, tried.rows, false) +
                               tried.rows * sizeof(uint32_t) +
                               kind.memory_size(job.schema, trees, tried.rows) +
                               count * Descent::memory_size(file, tried);
                      });
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kBudget) throw;
    return false;
  }
  Rounds(store, job, kind, size, workers).run();
  return true;
}

}  // namespace deepwood
