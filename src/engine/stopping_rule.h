#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "src/engine/chunk.h"

namespace deepwood {

// Says in which order and rounds trees are scored, and when a row needs no more of them. It serves
// one job, a chunk at a time, on one thread.
class StoppingRule {
 public:
  virtual ~StoppingRule() = default;

  std::span<const TreeEntry> trees() const { return trees_; }
  // Where each round ends, in `trees`. The last ends with them.
  std::span<const size_t> round_ends() const { return round_ends_; }

  // The chunk's rows start at the job's row `first`, and its sums have been started.
  virtual void start(const Sums& sums, size_t first, size_t rows) = 0;
  // Takes the next tree's results, as a Descent leaves them, for those of the chunk's rows.
  virtual void add(const TreeEntry& tree, const double* results,
                   std::span<const uint32_t> rows) = 0;
  // Whether the row is done after that round, as all are after the last. If so, its sums now give
  // its answer.
  virtual bool settle(size_t round, uint32_t row) = 0;

 protected:
  std::span<const TreeEntry> trees_;
  std::vector<size_t> round_ends_;
};

struct StoppingKind {
  size_t (*memory_size)(const Schema&, size_t trees, size_t rows);
  // The job and the trees must outlive the rule. `seed` draws whatever is random.
  std::unique_ptr<StoppingRule> (*make)(const Job&, std::span<const TreeEntry>, uint64_t seed);
};

// Stops once the remaining trees cannot change the label.
extern const StoppingKind kExactLabels;
// Stops once a random sample of the trees is within Request::tolerance of them all.
extern const StoppingKind kSampledTrees;

// The least and the most that a tree adds to each of its sums.
std::pair<double, double> weighted_range(const Schema& schema, const TreeEntry& tree);

}  // namespace deepwood
