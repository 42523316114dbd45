#include "layout/write/trex_plan.h"

#include <algorithm>
#include <numeric>

#include "layout/format/box_page.h"
#include "layout/write/axes.h"
#include "layout/write/simulation.h"

namespace deepwood {
namespace {

// A budget of 1 MiB keeps a smaller model whole, in either layout.
constexpr uint64_t kLeastBytesForTrex = 600 << 10;
// Its file is larger, and slower to pack and to sweep, so T-REX must be clearly cheaper.
constexpr double kMostCostForTrex = 0.85;

size_t crowd_size(const Survey& survey) {
  const size_t trees = std::max<size_t>(survey.sketches().size(), 1);
  return std::clamp<size_t>(std::min(8 * survey.nodes(), size_t{1} << 20) / trees, 64, 8192);
}

// Fewer rows are taken through very deep trees, so that planning takes time by the model's size.
size_t most_rows(const Survey& survey) {
  constexpr double kMostSteps = 1 << 25;
  double steps = 1;
  for (const Sketch& sketch : survey.sketches()) {
    for (const Sketch::Mass& mass : sketch.masses) steps += mass.visits;
  }
  // Making a row up takes it through some dozens of trees, however few there are.
  steps *= std::max(1.0, 64.0 / static_cast<double>(survey.sketches().size() + 1));
  return static_cast<size_t>(std::max(kMostSteps / steps, 4.0));
}

size_t trial_count(const Survey& survey, Workload workload) {
  const size_t trees = std::max<size_t>(survey.sketches().size(), 1);
  const size_t most = workload == Workload::kBatch ? 1024 : 128;
  return std::clamp<size_t>(std::min(4 * survey.nodes(), size_t{1} << 18) / trees, 16, most);
}

// Whether cells of that size leave the canopy half of a budget of a tenth of the file, and the file
// not much larger than BLOCKSET's.
bool is_affordable(const Simulation::Cutting& cutting, const Survey& survey, const Space& space) {
  constexpr double kHeaderAndNotes = 56;
  const auto bytes = static_cast<double>(survey.bytes());
  const double added =
      cutting.canopy_bytes + cutting.count * (kHeaderAndNotes + 1.1 * page_bytes_per_box(space));
  return cutting.canopy_bytes <= 0.055 * (bytes + added) && added <= 0.5 * bytes;
}

class Search {
 public:
  Search(const Simulation& simulation, const Space& space, const Simulation::Cutting& cutting,
         Workload workload)
      : simulation_(simulation),
        workload_(workload),
        spreads_(simulation.spreads(cutting)),
        ranked_(space.curve_axes()) {
    std::iota(ranked_.begin(), ranked_.end(), 0);
    std::ranges::stable_sort(ranked_, {}, [&](size_t axis) { return spreads_[axis]; });
    cost = simulation.trex(cutting, curve = through(std::min<size_t>(ranked_.size(), 1)), workload);
    size = cutting.size;
    for (size_t count = 2; count <= ranked_.size(); ++count) consider(cutting, through(count));
  }

  bool consider(const Simulation::Cutting& cutting, const Curve& other) {
    const RowCost found = simulation_.trex(cutting, other, workload_);
    if (found.seconds >= cost.seconds) return false;
    cost = found;
    curve = other;
    size = cutting.size;
    return true;
  }

  RowCost cost;
  Curve curve;
  size_t size;

 private:
  // The axes on which cells are narrowest, scaled so that cells are about as wide on each.
  Curve through(size_t count) const {
    constexpr double kLeastSpread = 200;
    Curve made;
    for (const size_t axis : std::span(ranked_).first(count)) {
      const double ratio = (spreads_[ranked_[0]] + kLeastSpread) / (spreads_[axis] + kLeastSpread);
      made.stretches.push_back({axis, static_cast<float>(ratio)});
    }
    return made;
  }

  const Simulation& simulation_;
  Workload workload_;
  std::array<double, kMaxCurveAxes> spreads_;
  std::vector<size_t> ranked_;
};

// The same axes, with the curve's first and their places scaled.
Space along(const Curve& curve, const Space& space) {
  Space result;
  std::vector<bool> taken(space.axes.size());
  for (const auto& [axis, scale] : curve.stretches) {
    taken[axis] = true;
    for (uint16_t& place : result.axes.emplace_back(space.axes[axis]).places) {
      place = static_cast<uint16_t>(place * scale);
    }
  }
  for (size_t axis = 0; axis < taken.size(); ++axis) {
    if (!taken[axis]) result.axes.emplace_back(space.axes[axis]).places.clear();
  }
  return result;
}

}  // namespace

TrexPlan plan_trex(const Survey& survey, const Schema& schema, const WriteOptions& options,
                   Workload workload, Budget& budget) {
  TrexPlan plan;
  plan.rows = options.sample;
  const size_t trials = trial_count(survey, workload);
  size_t count = std::min(trials + crowd_size(survey), most_rows(survey));
  if (plan.rows.empty()) {
    const size_t row_bytes = 8 * schema.slots.size() + 2 * sizeof(KeyedRow);
    const size_t room = std::min<size_t>(budget.limit() / 16, 2 << 20);
    count = std::clamp<size_t>(room / row_bytes, 1, count);
    plan.memory = budget.reserve((count + 2) * row_bytes, "comparing the layouts");
    plan.rows = plan.made_up = survey.make_rows(count, schema.slots.size());
  }
  plan.rows = plan.rows.first(std::min(count, plan.rows.size()));

  // The trials are kept out of the crowd, which would flatter them.
  const Space space = choose_axes(survey, plan.rows);
  const size_t tried = std::min(trials, (plan.rows.size() + 1) / 2);
  const Simulation simulation(survey, space, Crowd(plan.rows.subspan(tried), space),
                              Crowd(plan.rows.first(tried), space));
  Simulation::Cutting cutting = simulation.cut(options.block_size);
  const RowCost blockset = simulation.blockset(cutting, workload);

  // Small cells compress poorly, and a batch shares them in a way that only real ones show.
  const size_t least_size = options.compress               ? 2048
                            : workload == Workload::kBatch ? survey.grain()
                                                           : Survey::kFinestGrain;
  while (cutting.size / 2 >= least_size) {
    Simulation::Cutting finer = simulation.cut(cutting.size / 2);
    if (!is_affordable(finer, survey, space)) break;
    cutting = std::move(finer);
  }
  Search search(simulation, space, cutting, workload);
  while (search.size < options.block_size &&
         search.consider(simulation.cut(2 * search.size), Curve(search.curve))) {
  }

  const RowCost trex = simulation.real_trex(search.size, search.curve, workload);
  plan.reads_per_row =
      workload == Workload::kLatency
          ? trex.reads
          : simulation.real_trex(search.size, search.curve, Workload::kLatency).reads;
  plan.space = along(search.curve, space);
  plan.comparison = {
      workload, !options.sample.empty(), blockset, trex, static_cast<uint32_t>(search.size), {}};
  for (const auto& stretch : search.curve.stretches) {
    plan.comparison.curve.push_back(space.axes[stretch.axis].slot);
  }
  plan.wins =
      survey.bytes() >= kLeastBytesForTrex && trex.seconds < kMostCostForTrex * blockset.seconds;
  return plan;
}

}  // namespace deepwood
