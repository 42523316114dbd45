#include "src/engine/planner.h"

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <mutex>

#include "layout/read/tree_reader.h"

namespace deepwood {
namespace {

constexpr std::string_view kStored = "stored";
constexpr int kKernelRank = BlockCache::kNormalRank + 1;
constexpr double kNever = std::numeric_limits<double>::infinity();

std::optional<std::string_view> forced_kernel() {
  const char* wanted = std::getenv("DEEPWOOD_KERNEL");
  if (wanted == nullptr || *wanted == '\0') return std::nullopt;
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
  std::array<std::shared_ptr<const Resident>, 8> dropped;  // freed after the lock is gone
  const std::lock_guard lock(mutex_);
  for (size_t i = 0; i < survey_.candidates.size(); ++i) {
    dropped.at(i) = std::move(survey_.candidates[i].built);
  }
}

Planner::Survey Planner::survey() const {
  const WoodFile& file = store_.file;
  Survey found;
  for (const KernelKind& kind : kernel_kinds()) {
    if (forced_ && kind.name != *forced_) continue;
    if (const auto forecast = kind.forecast(store_.isa, file.schema(), file.tables().trees)) {
      found.candidates.push_back({&kind, *forecast, nullptr});
      found.candidates.back().forecast.memory += memory_to_read_trees(file, notes_for(kind));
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
  return found;
}

double Planner::stored_seconds(size_t rows) const {
  const Totals& totals = store_.file.totals();
  const size_t visits = std::min<size_t>(rows * totals.trees, totals.cells);
  const double per_visit = totals.cells > totals.trees ? 3e-6 : 0.2e-6;
  return 5e-6 + static_cast<double>(rows) * survey_.stored_seconds_per_row +
         static_cast<double>(visits) * per_visit;
}

size_t Planner::resident_memory() const {
  const Survey found = survey();
  const auto best = std::ranges::min_element(found.candidates, {}, [](const Candidate& candidate) {
    return candidate.forecast.cost.seconds(kManyRows);
  });
  return best == found.candidates.end() ? 0 : best->forecast.memory;
}

std::shared_ptr<const Planner::Resident> Planner::choose(const Job& job) {
  if (!surveyed_.load(std::memory_order_acquire)) {
    Survey found = survey();
    const std::lock_guard lock(mutex_);
    if (!surveyed_) survey_ = std::move(found);
    surveyed_.store(true, std::memory_order_release);
  }
  std::unique_lock lock(mutex_);
  const std::shared_ptr<const Resident>* best = nullptr;
  double best_seconds = kNever;
  for (const Candidate& candidate : survey_.candidates) {
    if (candidate.built && candidate.forecast.cost.seconds(job.rows) < best_seconds) {
      best = &candidate.built;
      best_seconds = candidate.forecast.cost.seconds(job.rows);
    }
  }
  if (best == nullptr) best_seconds = stored_seconds(job.rows);
  std::shared_ptr<const Resident> chosen = best == nullptr ? nullptr : *best;

  // Forecasts are rough, so a small gain does not count.
  const double jobs =
      1 + static_cast<double>(job.request.rows_to_come) / static_cast<double>(job.rows);
  Candidate* worthwhile = nullptr;
  double best_gain = 0;
  for (Candidate& candidate : survey_.candidates) {
    const double gain = 0.85 * best_seconds - candidate.forecast.cost.seconds(job.rows);
    if (candidate.built || (gain <= 0 && !forced_)) continue;
    const bool pays = candidate.regret + gain * jobs >= candidate.forecast.build_seconds / 2;
    if ((forced_ ? candidate.regret > -kNever : pays) &&
        (worthwhile == nullptr || gain > best_gain)) {
      worthwhile = &candidate;
      best_gain = gain;
    }
    candidate.regret += gain;
  }
  if (worthwhile == nullptr || building_ == fork_generation()) return chosen;

  // The others start again, against the new kernel.
  for (Candidate& candidate : survey_.candidates)
    candidate.regret = std::min(candidate.regret, 0.0);
  building_ = fork_generation();
  lock.unlock();
  const std::unique_ptr<Planner, void (*)(Planner*)> done(this, [](Planner* planner) {
    const std::lock_guard relock(planner->mutex_);
    planner->building_.reset();
  });
  std::shared_ptr<const Resident> built = build(*worthwhile, job);
  const bool is_better =
      built && (forced_ || built->kernel->needs().cost.seconds(job.rows) < best_seconds);
  return is_better ? built : chosen;
}

std::shared_ptr<const Planner::Resident> Planner::build(Candidate& candidate, const Job& job) {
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
  resident->kernel = candidate.kind->make(store_.isa, file.schema(), file.tables().trees);
  read_trees(file, notes_for(*candidate.kind), [&](const Tree& tree) {
    job.poll();
    resident->kernel->add(tree);
  });
  if (!resident->kernel->finish()) return put_off(kNever);

  const Kernel::Needs& needs = resident->kernel->needs();
  const size_t working =
      needs.scratch +
      Chunk::memory_size(job, needs.whole_tiles ? needs.chunk_rows : 1, needs.whole_tiles);
  memory.reset();
  if (make_room(needs.memory + working)) memory = budget.try_reserve(needs.memory);
  if (!memory) return put_off(100 * candidate.forecast.build_seconds);
  resident->memory = std::move(*memory);

  std::vector<std::shared_ptr<const Resident>> beaten;  // freed after the lock is gone
  beaten.reserve(survey_.candidates.size());
  const std::lock_guard lock(mutex_);
  for (Candidate& other : survey_.candidates) {
    if (always_beats(needs.cost, other.forecast.cost)) beaten.push_back(std::move(other.built));
  }
  candidate.forecast.cost = needs.cost;
  candidate.built = resident;
  return resident;
}

}  // namespace deepwood
