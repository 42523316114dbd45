#include <algorithm>
#include <cmath>
#include <limits>
#include <random>

#include "accel/leaves.h"
#include "src/engine/head_limits.h"
#include "src/engine/stopping_rule.h"

namespace deepwood {
namespace {

constexpr size_t kPilotTrees = 32;
constexpr double kNoLimit = std::numeric_limits<double>::infinity();

size_t next_round_size(size_t end) { return std::max(kPilotTrees, end / 16); }

// The trees are drawn without replacement. Of a sum's N trees, let x_i be the i-th one's value,
// scaled to [0, 1], S_n the sum of the first n, and m the mean of all. Then
// M_n = (S_n - n m) / (N - n) is a martingale. With a stake s_i and a centre c_i that are known
// before x_i, and psi(l) = -log(1 - l) - l, the empirical Bernstein inequality makes
//   exp(the sum of +-s_i (M_i - M_i-1) - psi(s_i / (N - i)) (x_i - c_i)^2)
// a supermartingale. By Ville's inequality it passes 1 / risk with probability at most `risk`,
// however often it is looked at, and each look so gives an interval for m. Stakes and centres
// change between rounds. The first round has no stake, and shares the risk out among the sums.
class SampledTrees final : public StoppingRule {
 public:
  // The trees that feed one sum.
  struct Population {
    double least = kNoLimit;
    double most = -kNoLimit;
    double size = 0;
    double drawn = 0;

    Precision precision = Precision::kFloat64;

    double breadth() const { return most > least ? most - least : 1; }
  };
  // One sum of one row, scaled.
  struct Tally {
    double total = 0;
    double squares = 0;
    double surprises = 0;  // in this round: the squares of (x - centre) / (N - i)
    double centre = 0;
    double stake = 0;
    // A term that is linear in m, as `at_zero - m * slope`.
    struct Line {
      double at_zero = 0;
      double slope = 0;
    };
    Line martingale;  // when this round began
    Line winnings;
    double price = 0;  // log(2 / risk), plus the terms in psi
    double low = 0;    // of m
    double high = 1;
  };

  SampledTrees(const Job& job, std::span<const TreeEntry> trees, uint64_t seed)
      : job_(job),
        destinations_(job.schema),
        limits_(job.schema),
        estimate_(job.schema),
        shuffled_(trees.begin(), trees.end()) {
    std::mt19937_64 dice(seed);  // not std::shuffle, whose order differs between libraries
    for (size_t i = shuffled_.size(); i > 1; --i)
      std::swap(shuffled_[i - 1], shuffled_[dice() % i]);
    trees_ = shuffled_;
    for (size_t end = kPilotTrees; end < trees.size(); end += next_round_size(end)) {
      round_ends_.push_back(end);
    }
    round_ends_.push_back(trees.size());

    for (const Forest& forest : job.schema.forests) {
      populations_.insert(populations_.end(), forest.base.size(), {.precision = forest.sum});
    }
    for (const TreeEntry& tree : trees) {
      const auto [least, most] = weighted_range(job.schema, tree);
      for (Population& fed : fed_by(tree)) {
        fed.least = std::min(fed.least, least);
        fed.most = std::max(fed.most, most);
        ++fed.size;
      }
    }
    for (Population& all : populations_) all.least = all.size > 0 ? all.least : 0;
  }

  void start(const Sums& sums, size_t first, size_t rows) override {
    sums_ = sums;
    first_ = first;
    tallies_.assign(rows * populations_.size(), {});
    for (Population& population : populations_) population.drawn = 0;
    if (first == 0) scaled_tolerance_ = scale_tolerance();
  }

  void add(const TreeEntry& tree, const double* results, std::span<const uint32_t> rows) override {
    for (Population& fed : fed_by(tree)) {
      ++fed.drawn;
      const double weight = 1 / std::max(fed.size - fed.drawn, 1.0);
      const double scale = 1 / fed.breadth();
      Tally* column = &tallies_[&fed - populations_.data()];
      for (size_t r = 0; r < rows.size(); ++r) {
        Tally& tally = column[rows[r] * populations_.size()];
        const double x = (results[r * tree.width] - fed.least) * scale;
        const double surprise = (x - tally.centre) * weight;
        tally.total += x;
        tally.squares += x * x;
        tally.surprises += surprise * surprise;
      }
      ++results;
    }
  }

  bool settle(size_t round, uint32_t row) override {
    const std::span tallies(&tallies_[row * populations_.size()], populations_.size());
    if (round == 0) share_risk(tallies);
    const size_t next_end = round_ends_[std::min(round + 1, round_ends_.size() - 1)];
    const double undrawn = 1 - static_cast<double>(next_end) / static_cast<double>(trees_.size());
    for (size_t j = 0; j < tallies.size(); ++j) {
      narrow(populations_[j], undrawn, tallies[j]);
      limits_.set(j, sum_at(j, row, tallies[j].low), sum_at(j, row, tallies[j].high));
      estimate_.set(j, sum_at(j, row, tallies[j].centre), sum_at(j, row, tallies[j].centre));
    }
    if (round + 1 < round_ends_.size() && !is_close_enough(row)) return false;
    for (size_t j = 0; j < tallies.size(); ++j) {
      with_real(populations_[j].precision, [&]<class Real>(Real) {
        sums_.column<Real>(j)[row] = static_cast<Real>(sum_at(j, row, tallies[j].centre));
      });
    }
    return true;
  }

 private:
  std::span<Population> fed_by(const TreeEntry& tree) {
    return {&populations_[destinations_.of(tree.role()).sum], tree.width};
  }

  std::span<const Step> steps() const {
    const Head& head = job_.schema.head;
    if (job_.request.output == Output::kMargin) return {};
    return job_.request.output == Output::kLabel ? head.label_steps() : head.link;
  }

  // The whole sum, if its trees have that scaled mean.
  double sum_at(size_t j, uint32_t row, double mean) const {
    const Population& all = populations_[j];
    const double start = with_real(
        all.precision, [&]<class Real>(Real) -> double { return sums_.column<Real>(j)[row]; });
    return start + all.size * (all.least + mean * all.breadth());
  }

  // Roughly what the tolerance allows a scaled mean. It sets the stakes, and so only the speed.
  double scale_tolerance() {
    for (size_t j = 0; j < populations_.size(); ++j)
      limits_.set(j, sum_at(j, 0, 0), sum_at(j, 0, 1));
    const size_t width = limits_.run(steps(), nullptr, 0);
    double breadth = 0;
    for (size_t i = 0; i < width; ++i)
      breadth = std::max(breadth, limits_.high(i) - limits_.low(i));
    return std::clamp(job_.request.tolerance / breadth, 1e-6, 1.0);
  }

  // Never zero: trees that have all agreed may yet differ.
  static double variance(const Population& all, const Tally& tally) {
    const double spread = tally.squares - tally.total * tally.total / std::max(all.drawn, 1.0);
    return (std::max(spread, 0.0) + 0.5) / (all.drawn + 1);
  }

  // The sums that vary most are the slowest to settle, and get most of it.
  void share_risk(std::span<Tally> tallies) const {
    double all_needs = 0;
    for (size_t j = 0; j < tallies.size(); ++j) {
      const double spread = variance(populations_[j], tallies[j]);
      all_needs += tallies[j].price = spread * spread * spread;
    }
    for (Tally& tally : tallies) {
      const double share =
          0.9 * tally.price / all_needs + 0.1 / static_cast<double>(tallies.size());
      tally.price = std::log(2 / (share * (1 - job_.request.confidence)));
    }
  }

  // Closes a round, and places the stake for the next, which ends with about that share undrawn.
  void narrow(const Population& all, double undrawn, Tally& tally) const {
    const double rest = all.size - all.drawn;
    tally.centre = all.drawn > 0 ? tally.total / all.drawn : 0.5;
    if (rest == 0) {
      tally.low = tally.high = tally.centre;
      return;
    }
    const Tally::Line now = {tally.total / rest, all.drawn / rest};
    if (tally.stake < rest) {
      // psi(l) / l^2 rises with l, so the round's last l stands for all of them.
      const double last = tally.stake / rest;
      tally.price += tally.surprises * rest * rest * (-std::log1p(-last) - last);
      tally.winnings.at_zero += tally.stake * (now.at_zero - tally.martingale.at_zero);
      tally.winnings.slope += tally.stake * (now.slope - tally.martingale.slope);
    }
    if (const auto [at_zero, slope] = tally.winnings; slope > 0) {
      tally.low = std::clamp((at_zero - tally.price) / slope, tally.low, tally.high);
      tally.high = std::clamp((at_zero + tally.price) / slope, tally.low, tally.high);
    }
    tally.martingale = now;
    tally.surprises = 0;
    const double best = scaled_tolerance_ / (scaled_tolerance_ + variance(all, tally));
    tally.stake = all.size * std::min(best, 0.6 * undrawn);
  }

  bool is_close_enough(uint32_t row) {
    const Request& request = job_.request;
    const size_t width = limits_.run(steps(), request.offsets, first_ + row);
    estimate_.run(steps(), request.offsets, first_ + row);
    bool close = true;
    bool inside = true;
    for (size_t i = 0; i < width; ++i) {
      const double above = limits_.high(i) - estimate_.low(i);
      const double below = estimate_.low(i) - limits_.low(i);
      close = close && above <= request.tolerance && below <= request.tolerance;
      inside = inside && above >= 0 && below >= 0;
    }
    return close || (request.output == Output::kLabel && inside && limits_.agree_on_labels());
  }

  const Job& job_;
  Destinations destinations_;
  HeadLimits limits_;
  HeadLimits estimate_;
  std::vector<TreeEntry> shuffled_;
  std::vector<Population> populations_;  // by sum
  std::vector<Tally> tallies_;           // row after row
  double scaled_tolerance_ = 0;
  Sums sums_;
  size_t first_ = 0;
};

}  // namespace

constinit const StoppingKind kSampledTrees = {
    [](const Schema& schema, size_t trees, size_t rows) {
      return 2 * HeadLimits::memory_size(schema) + trees * sizeof(TreeEntry) +
             schema.sum_count() *
                 (sizeof(SampledTrees::Population) + rows * sizeof(SampledTrees::Tally));
    },
    [](const Job& job, std::span<const TreeEntry> trees,
       uint64_t seed) -> std::unique_ptr<StoppingRule> {
      return std::make_unique<SampledTrees>(job, trees, seed);
    }};

}  // namespace deepwood
