#include "src/engine/planner.h"

#include <algorithm>
#include <limits>
#include <mutex>

#include "io/base/environment.h"
#include "layout/read/tree_reader.h"

namespace deepwood {
namespace {

constexpr std::string_view kStored = "stored";
constexpr int kKernelRank = BlockCache::kNormalRank + 1;
constexpr double kNever = std::numeric_limits<double>::infinity();

std::optional<std::string_view> forced_kernel() {
  const std::string wanted = environment_value("DEEPWOOD_KERNEL");
  if (wanted.empty()) return std::nullopt;
  if (wanted == kStored) return kStored;
  std::string names(kStored);
  for (const KernelKind& kind : kernel_kinds()) {
    if (kind.name == wanted) return kind.name;
    names += fmt::format(", {}", kind.name);
  }
  fail(ErrorKind::kInvalidArgument, "DEEPWOOD_KERNEL is \"{}\", not one of {}", wanted, names);
}

constexpr size_t kManyRows = size_t{1} << 16;

bool always_beats(const Cost& cost, const Cost& other) {
  return cost.seconds(1) < other.seconds(1) && cost.seconds(kManyRows) < other.seconds(kManyRows);
}

Notes notes_for(const KernelKind& kind) { return kind.wants_covers ? Notes::kRead : Notes::kSkip; }

}  // namespace

Planner::Planner(const CellStore& store)
    : store_(store),
      forced_(forced_kernel()),
      reclaimer_(
          store.context.budget.add_reclaimer(kKernelRank, [this](size_t) { drop_kernels(); })) {}

void Planner::drop_kernels() {
  std::array<std::shared_ptr<const Resident>, 24> dropped;  // freed after the lock is gone
  const std::lock_guard lock(mutex_);
  size_t count = 0;
  for (Survey& survey : surveys_) {
    survey.for_one_row.reset();
    for (Candidate& candidate : survey.candidates) dropped.at(count++) = std::move(candidate.built);
  }
}

Planner::Survey Planner::survey(Output output) const {
  const WoodFile& file = store_.file;
  Survey found;
  std::optional<TreeView> view;
  const size_t view_memory = comes_from_sums(output) ? 0 : TreeView::memory_size(file, output);
  if (view_memory > 0) {
    if (!TreeView::suits(file) || view_memory > store_.context.budget.limit() / 8) return found;
    view.emplace(file, output);
  }
  const Schema& schema = view ? view->schema() : file.schema();
  const std::span<const TreeEntry> trees = view ? view->trees() : file.tables().trees;
  for (const KernelKind& kind : kernel_kinds()) {
    if (forced_ && kind.name != *forced_) continue;
    if (auto forecast = kind.forecast(store_.isa, schema, trees)) {
      // A view has its own copy of the tree being read.
      forecast->memory += view ? view_memory + 2 * memory_to_read_trees(file, Notes::kRead)
                               : memory_to_read_trees(file, notes_for(kind));
      found.candidates.push_back({&kind, *forecast, nullptr});
    }
  }
  // A kernel is not worth building on the way to one that is better and costs little more.
  for (Candidate& candidate : found.candidates) {
    for (const Candidate& other : found.candidates) {
      if (always_beats(other.forecast.cost, candidate.forecast.cost) &&
          other.forecast.memory <= store_.context.budget.limit() / 2) {
        candidate.forecast.build_seconds =
            std::max(candidate.forecast.build_seconds,
                     std::min(other.forecast.build_seconds, 4 * candidate.forecast.build_seconds));
      }
    }
  }
  for (const TreeEntry& tree : file.tables().trees) {
    found.stored_seconds_per_row +=
        (25.0 * tree.levels + 10 * tree.mean_depth + 2 * tree.width) * kCycle;
  }
  const Totals& totals = file.totals();
  found.stored_seconds_per_visit =
      (totals.cells > totals.trees ? 3e-6 : 0.2e-6) * (output == Output::kLeaf ? 2 : 1);
  return found;
}

double Planner::stored_seconds(const Survey& survey, size_t rows) const {
  const Totals& totals = store_.file.totals();
  const size_t visits = std::min<size_t>(rows * totals.trees, totals.cells);
  return 5e-6 + static_cast<double>(rows) * survey.stored_seconds_per_row +
         static_cast<double>(visits) * survey.stored_seconds_per_visit;
}

size_t Planner::resident_memory() const {
  const Survey found = survey(Output::kScore);
  const auto best = std::ranges::min_element(found.candidates, {}, [](const Candidate& candidate) {
    return candidate.forecast.cost.seconds(kManyRows);
  });
  return best == found.candidates.end() ? 0 : best->forecast.memory;
}

std::shared_ptr<const Planner::Resident> Planner::choose(const Job& job) {
  const Output output = job.request.output;
  const size_t view = comes_from_sums(output) ? 0 : output == Output::kLeaf ? 1 : 2;
  Survey& survey = surveys_[view];
  if (!surveyed_[view].load(std::memory_order_acquire)) {
    Survey found = this->survey(output);
    const std::lock_guard lock(mutex_);
    if (!surveyed_[view]) survey = std::move(found);
    surveyed_[view].store(true, std::memory_order_release);
  }
  std::unique_lock lock(mutex_);
  if (job.rows == 1 && survey.for_one_row) return survey.for_one_row;
  const std::shared_ptr<const Resident>* best = nullptr;
  double best_seconds = kNever;
  for (const Candidate& candidate : survey.candidates) {
    if (candidate.built && candidate.forecast.cost.seconds(job.rows) < best_seconds) {
      best = &candidate.built;
      best_seconds = candidate.forecast.cost.seconds(job.rows);
    }
  }
  if (best == nullptr) best_seconds = stored_seconds(survey, job.rows);
  std::shared_ptr<const Resident> chosen = best == nullptr ? nullptr : *best;

  // Forecasts are rough, so a small gain does not count.
  const double jobs =
      1 + static_cast<double>(job.request.rows_to_come) / static_cast<double>(job.rows);
  Candidate* worthwhile = nullptr;
  double best_gain = 0;
  bool is_settled = job.rows == 1;
  for (Candidate& candidate : survey.candidates) {
    const double gain = 0.85 * best_seconds - candidate.forecast.cost.seconds(job.rows);
    if (candidate.built || (gain <= 0 && !forced_)) continue;
    is_settled = false;
    const bool pays = candidate.regret + gain * jobs >= candidate.forecast.build_seconds / 2;
    if ((forced_ ? candidate.regret > -kNever : pays) &&
        (worthwhile == nullptr || gain > best_gain)) {
      worthwhile = &candidate;
      best_gain = gain;
    }
    candidate.regret += gain;
  }
  if (is_settled) survey.for_one_row = chosen;
  if (worthwhile == nullptr || building_ == fork_generation()) return chosen;

  // The others start again, against the new kernel.
  for (Candidate& candidate : survey.candidates) candidate.regret = std::min(candidate.regret, 0.0);
  building_ = fork_generation();
  lock.unlock();
  const std::unique_ptr<Planner, void (*)(Planner*)> done(this, [](Planner* planner) {
    const std::lock_guard relock(planner->mutex_);
    planner->building_.reset();
  });
  std::shared_ptr<const Resident> built = build(survey, *worthwhile, job);
  const bool is_better =
      built && (forced_ || built->kernel->needs().cost.seconds(job.rows) < best_seconds);
  return is_better ? built : chosen;
}

std::shared_ptr<const Planner::Resident> Planner::build(Survey& survey, Candidate& candidate,
                                                        const Job& job) {
  Context& context = store_.context;
  Budget& budget = context.budget;
  const auto put_off = [&](double seconds) {
    const std::lock_guard lock(mutex_);
    candidate.regret = -seconds;
    return nullptr;
  };
  const auto make_room = [&](size_t bytes) {
    const size_t cached = context.cache.held(BlockCache::Priority::kNormal);
    if (bytes > budget.limit() || bytes > budget.limit() - budget.used() + cached) return false;
    budget.reclaim(bytes, kKernelRank);
    return true;
  };
  const size_t peak = candidate.forecast.memory;
  std::optional<Reservation> memory = make_room(peak) ? budget.try_reserve(peak) : std::nullopt;
  if (!memory) return put_off(peak > budget.limit() ? kNever : candidate.forecast.build_seconds);

  const WoodFile& file = store_.file;
  auto resident = std::make_shared<Resident>();
  resident->name = candidate.kind->name;
  const auto add = [&](const Tree& tree) {
    job.poll();
    resident->kernel->add(tree);
  };
  size_t view_memory = 0;
  if (comes_from_sums(job.request.output)) {
    resident->kernel = candidate.kind->make(store_.isa, file.schema(), file.tables().trees);
    read_trees(file, notes_for(*candidate.kind), add);
  } else {
    const TreeView& view = resident->view.emplace(file, job.request.output);
    view_memory = TreeView::memory_size(file, job.request.output);
    resident->kernel = candidate.kind->make(store_.isa, view.schema(), view.trees());
    view.read(file, add);
  }
  if (!resident->kernel->finish()) return put_off(kNever);

  const Kernel::Needs& needs = resident->kernel->needs();
  const size_t working =
      needs.scratch + Chunk::memory_size(resident->viewing(job),
                                         needs.whole_tiles ? needs.chunk_rows : 1,
                                         needs.whole_tiles);
  memory.reset();
  const size_t held = needs.memory + view_memory;
  if (make_room(held + working)) memory = budget.try_reserve(held);
  if (!memory) return put_off(100 * candidate.forecast.build_seconds);
  resident->memory = std::move(*memory);

  std::vector<std::shared_ptr<const Resident>> beaten;  // freed after the lock is gone
  beaten.reserve(survey.candidates.size());
  const std::lock_guard lock(mutex_);
  survey.for_one_row.reset();
  for (Candidate& other : survey.candidates) {
    if (always_beats(needs.cost, other.forecast.cost)) beaten.push_back(std::move(other.built));
  }
  candidate.forecast.cost = needs.cost;
  candidate.built = resident;
  return resident;
}

}  // namespace deepwood
