#include <algorithm>
#include <cmath>
#include <limits>

#include "accel/leaves.h"
#include "src/engine/head_limits.h"
#include "src/engine/stopping_rule.h"

namespace deepwood {
namespace {

constexpr size_t kMostExactRounds = 16;

// The trees go in their own order, so a row that needs them all gets the usual sums.
class ExactLabels final : public StoppingRule {
 public:
  // What the trees after a round can add to a sum.
  struct Rest {
    double least = 0;
    double most = 0;
    double size = 0;  // the sum of their greatest magnitudes
    double trees = 0;
  };

  ExactLabels(const Job& job, std::span<const TreeEntry> trees)
      : job_(job), destinations_(job.schema), limits_(job.schema) {
    trees_ = trees;
    for (const Forest& forest : job.schema.forests) {
      precisions_.insert(precisions_.end(), forest.base.size(), forest.sum);
    }
    plan_rounds();
    const size_t width = precisions_.size();
    rests_.resize(round_ends_.size() * width);
    for (size_t round = round_ends_.size() - 1; round-- > 0;) {
      Rest* rests = &rests_[round * width];
      std::copy_n(rests + width, width, rests);
      for (size_t t = round_ends_[round]; t < round_ends_[round + 1]; ++t) {
        const auto [least, most] = weighted_range(job.schema, trees[t]);
        for (Rest& rest :
             std::span(rests + destinations_.of(trees[t].role()).sum, trees[t].width)) {
          rest = {rest.least + least, rest.most + most, rest.size + std::max(-least, most),
                  rest.trees + 1};
        }
      }
    }
  }

  void start(const Sums& sums, size_t first, size_t /*rows*/) override {
    sums_ = sums;
    first_ = first;
  }

  void add(const TreeEntry& tree, const double* results, std::span<const uint32_t> rows) override {
    const Destination to = destinations_.of(tree.role());
    with_real(to.precision, [&]<class Real>(Real) {
      for (size_t k = 0; k < to.width; ++k) {
        Real* column = sums_.column<Real>(to.sum + k);
        for (size_t r = 0; r < rows.size(); ++r) {
          column[rows[r]] += static_cast<Real>(results[r * to.width + k]);
        }
      }
    });
  }

  bool settle(size_t round, uint32_t row) override {
    if (round + 1 == round_ends_.size()) return true;
    const Rest* rests = &rests_[round * precisions_.size()];
    each_sum(row, [&]<class Real>(size_t j, Real& sum) {
      // Each addition to come rounds a number that is at most this large.
      const double largest = std::abs(sum) + rests[j].size;
      const double slack = 2 * rests[j].trees * std::numeric_limits<Real>::epsilon() * largest;
      limits_.set(j, sum + rests[j].least - slack, sum + rests[j].most + slack);
    });
    limits_.run(job_.schema.head.label_steps(), job_.request.offsets, first_ + row);
    if (!limits_.agree_on_labels()) return false;
    each_sum(row, [&](size_t j, auto& sum) { sum += rests[j].least; });
    return true;
  }

 private:
  // No label is certain before the trees so far can outweigh the rest. Rounds cost latency, so they
  // grow from there.
  void plan_rounds() {
    const auto breadth = [&](const TreeEntry& tree) {
      const auto [least, most] = weighted_range(job_.schema, tree);
      return most - least;
    };
    double lead = 0;
    for (const TreeEntry& tree : trees_) lead -= breadth(tree);
    size_t end = 0;
    for (; end < trees_.size() && !(lead > 0); ++end) lead += 2 * breadth(trees_[end]);
    end += trees_.size() / 64;
    for (size_t step = trees_.size() / 24 + 1; end + step / 2 < trees_.size();
         step += step / 3 + 1) {
      round_ends_.push_back(end);
      end += step;
    }
    round_ends_.push_back(trees_.size());
  }

  template <class Function>
  void each_sum(uint32_t row, const Function& function) {
    for (size_t j = 0; j < precisions_.size(); ++j) {
      with_real(precisions_[j], [&]<class Real>(Real) { function(j, sums_.column<Real>(j)[row]); });
    }
  }

  const Job& job_;
  Destinations destinations_;
  HeadLimits limits_;
  std::vector<Precision> precisions_;  // by sum
  std::vector<Rest> rests_;            // round after round
  Sums sums_;
  size_t first_ = 0;
};

}  // namespace

std::pair<double, double> weighted_range(const Schema& schema, const TreeEntry& tree) {
  const Precision precision = schema.forests[tree.forest].sum;
  const double a = weighted(tree.least, tree.weight, precision);
  const double b = weighted(tree.greatest, tree.weight, precision);
  return {std::min(a, b), std::max(a, b)};
}

constinit const StoppingKind kExactLabels = {[](const Schema& schema, size_t, size_t) {
                                               return HeadLimits::memory_size(schema) +
                                                      kMostExactRounds * schema.sum_count() *
                                                          sizeof(ExactLabels::Rest);
                                             },
                                             [](const Job& job, std::span<const TreeEntry> trees,
                                                uint64_t) -> std::unique_ptr<StoppingRule> {
                                               return std::make_unique<ExactLabels>(job, trees);
                                             }};

}  // namespace deepwood
