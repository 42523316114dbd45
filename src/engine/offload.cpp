#include "src/engine/offload.h"

#include <algorithm>
#include <limits>
#include <mutex>

#include "accel/offload/router.h"
#include "src/engine/model.h"
#include "src/engine/offload_rows.h"

namespace deepwood {
namespace {

constexpr double kClosedRoute = std::numeric_limits<double>::infinity();
// A vendor's driver holds hundreds of megabytes that no budget can count.
constexpr size_t kLeastBudgetForAuto = size_t{1} << 30;

bool has_candidates(const Context& context) {
  return context.devices.is_named() ||
         (!context.devices.candidates().empty() && context.budget.limit() >= kLeastBudgetForAuto);
}

const Matrix* matrix_on_device(const Rows& rows) {
  const auto* matrix = std::get_if<Matrix>(&rows.data);
  return matrix != nullptr && matrix->on_device ? matrix : nullptr;
}

void score_on_cpu(Context& context, const Job& job, const Rows& rows,
                  const Offload::OnCpu& on_cpu) {
  const Matrix* matrix = matrix_on_device(rows);
  if (matrix == nullptr) return on_cpu(job);
  with_host_copies(context, job, *matrix, [&](const Job& part, const Rows&) { on_cpu(part); });
}

}  // namespace

class Offload::Scheduler {
 public:
  Scheduler(const CellStore& store, std::atomic<size_t>& least_rows)
      : store_(store),
        context_(store.context),
        named_(context_.devices.is_named()),
        least_rows_(least_rows),
        reclaimer_(context_.budget.add_reclaimer(BlockCache::kNormalRank + 1,
                                                 [this](size_t) { unload_if_idle(); })) {}

  void run(const Job& job, const Rows& rows, const OnCpu& on_cpu) {
    survey();
    if (const Matrix* matrix = matrix_on_device(rows); matrix != nullptr && name_ != "cuda") {
      return with_host_copies(context_, job, *matrix,
                              [&](const Job& part, const Rows& copy) { run(part, copy, on_cpu); });
    }
    Route route = Route::kDevice;
    const bool decides = !named_ && matrix_on_device(rows) == nullptr;
    if (decides) route = choose(job);
    const Turn turn(route != Route::kCpu && take_turn(job, !decides) ? this : nullptr, end_turn);
    const bool was_loaded = turn && loaded_;
    if (!turn || !load(job)) {
      route = Route::kCpu;
    } else if (decides && !was_loaded) {
      route = choose(job);
    }
    Stopwatch watch;
    if (route == Route::kCpu) {
      score_on_cpu(context_, job, rows, on_cpu);
    } else {
      run_loaded(job, rows, route, on_cpu);
    }
    if (decides) observe(route, job.rows, watch.lap());
  }

  OffloadStats stats() {
    const std::lock_guard lock(mutex_);
    return stats_;
  }

 private:
  // The right to use `loaded_`, and to change it under the lock.
  using Turn = std::unique_ptr<Scheduler, void (*)(Scheduler*)>;

  void survey() {
    std::unique_lock lock(mutex_);
    if (generation_ != fork_generation()) {  // what was loaded, or running, is the parent's
      generation_ = fork_generation();
      loaded_.reset();
      busy_ = false;
    }
    if (cpu_) return;
    lock.unlock();
    CpuForecast cpu(store_);
    const auto& [name, terms] =
        *std::ranges::min_element(context_.devices.candidates(), {}, [&](const auto& tuned) {
          return device_seconds(tuned.second, guess_demand(store_, tuned.second), size_t{1} << 20);
        });
    const Demand guess = guess_demand(store_, terms);
    const double splits = count_splits(store_.file.tables().trees);
    lock.lock();
    if (cpu_) return;
    cpu_.emplace(std::move(cpu));
    name_ = name;
    terms_ = terms;
    demand_ = guess;
    load_seconds_ = terms.call_seconds + splits * terms.load_seconds_per_split;
  }

  SharedWork sharing(size_t rows) const {
    const double cpu = router_.expect(Route::kCpu, rows, terms_.cpu_factor * cpu_->seconds(rows));
    return share_work(terms_, demand_, rows, cpu, context_.threads.size());
  }

  double forecast(Route route, size_t rows) const {
    if (route == Route::kCpu) return terms_.cpu_factor * cpu_->seconds(rows);
    if (!stats_.error.empty()) return kClosedRoute;
    return route == Route::kBoth ? sharing(rows).seconds : device_seconds(terms_, demand_, rows);
  }

  Route choose(const Job& job) {
    const bool is_open = context_.devices.find(name_) != nullptr;
    const std::lock_guard lock(mutex_);
    const Router::Forecasts forecasts = {
        {forecast(Route::kCpu, job.rows), forecast(Route::kDevice, job.rows),
         forecast(Route::kBoth, job.rows)},
        loaded_ ? 0 : load_seconds_ + (is_open ? 0 : terms_.open_seconds)};
    return router_.choose(job.rows, job.request.rows_to_come, forecasts);
  }

  void observe(Route route, size_t rows, double seconds) {
    const std::lock_guard lock(mutex_);
    const double expected = forecast(route, rows);
    if (expected == kClosedRoute) return;
    router_.observe(route, rows, expected, seconds);
    // Jobs that the CPU ends before a device could answer need not come here again.
    const double fit = terms_.call_seconds / router_.expect(route, rows, expected);
    if (route == Route::kCpu && fit >= 1 && seconds < terms_.call_seconds) {
      least_rows_ = std::max(least_rows_.load(), rows + 1);
    }
  }

  bool take_turn(const Job& job, bool waits) {
    std::unique_lock lock(mutex_);
    while (busy_ && waits) {
      turn_ended_.wait_for(lock, std::chrono::milliseconds(50));
      lock.unlock();
      job.poll();
      lock.lock();
    }
    return stats_.error.empty() && !std::exchange(busy_, true);
  }

  static void end_turn(Scheduler* self) {
    const std::lock_guard lock(self->mutex_);
    self->busy_ = false;
    self->turn_ended_.notify(1);
  }

  void unload_if_idle() {
    std::shared_ptr<OffloadedModel> dropped;  // after the lock is gone
    const std::lock_guard lock(mutex_);
    if (!busy_) dropped = std::move(loaded_);
  }

  std::shared_ptr<OffloadedModel> place(const Job& job, const std::shared_ptr<OpenDevice>& device) {
    const Budget& budget = context_.budget;
    const size_t free =
        budget.limit() - budget.used() + context_.cache.held(BlockCache::Priority::kNormal);
    const auto within = [&](size_t room, bool waits) {
      return own_in_this_process(new OffloadedModel(store_, job, device, terms_, room, waits));
    };
    try {
      return within(free / 4 * (named_ ? 3 : 2), false);
    } catch (const DeviceFailure& failure) {
      if (!named_ || failure.kind() != ErrorKind::kBudget) throw;
      return within(budget.limit() / 4 * 3, true);  // other jobs may only have borrowed it
    }
  }

  // False if `auto` must do without.
  bool load(const Job& job) {
    if (loaded_) return true;
    try {
      Stopwatch watch;
      DeviceWork work;
      auto device = blaming_device([&] { return context_.devices.open(name_); });
      work[Stage::kOpen] = watch.lap();
      auto loaded = place(job, device);
      work[Stage::kLoad] = watch.lap();
      const std::lock_guard lock(mutex_);
      loaded_ = std::move(loaded);
      demand_ = loaded_->plan().demand;
      router_.forget_regret();
      stats_.work += work;
      stats_.device = name_;
      stats_.hardware = loaded_->device_name();
      stats_.kernel = loaded_->plan().offer.kernel;
      stats_.placement = loaded_->placement();
      stats_.demand = demand_;
      return true;
    } catch (const DeviceFailure& failure) {
      give_up(failure);
      return false;
    }
  }

  // Throws, unless the choice is `auto`.
  void give_up(const DeviceFailure& failure) {
    std::shared_ptr<OffloadedModel> dropped;
    const std::lock_guard lock(mutex_);
    dropped = std::move(loaded_);
    if (named_) throw DeviceFailure(failure);
    if (failure.kind() == ErrorKind::kBudget) {  // there may be room later
      router_.forget_regret();
      load_seconds_ *= 2;
      return;
    }
    stats_.error = fmt::format("{} failed, so the CPU took over: {}", name_, failure.what());
    least_rows_ = SIZE_MAX;
  }

  void run_loaded(const Job& job, const Rows& rows, Route route, const OnCpu& on_cpu) {
    if (!loaded_) return on_cpu(job);  // it failed on an earlier block of rows from a GPU
    DeviceRun run;
    run.raw = raw_view(rows);
    if (run.raw && !loaded_->program().reads(*run.raw, job.first_input + job.rows)) run.raw.reset();
    if (const Matrix* matrix = matrix_on_device(rows); matrix != nullptr && !run.raw) {
      return with_host_copies(context_, job, *matrix, [&](const Job& part, const Rows& copy) {
        run_loaded(part, copy, route, on_cpu);
      });
    }
    run.on_cpu = [&](const RowRange& range) {
      with_slice(job, range, [&](const Job& part) {
        if (!range.reported || !job.request.rows.on_bad_row) {
          return score_on_cpu(context_, part, rows, on_cpu);
        }
        const RowOptions silent{job.request.rows.unknown, [](size_t, std::string_view) {}};
        const FeatureProgram::Binding binding = job.features.bind(rows, silent);
        on_cpu({job.schema, job.features, binding, part.request, part.rows, job.width,
                part.first_input});
      });
    };
    if (route == Route::kBoth) {
      const std::lock_guard lock(mutex_);
      run.sharing = sharing(job.rows);
    }
    const DeviceRunResult result = run_on_device(*loaded_, context_.threads, job, run);
    {
      const std::lock_guard lock(mutex_);
      stats_.work += result.work;
    }
    if (result.device_failure) give_up(*result.device_failure);
    for (const RowRange& range : result.undone) run.on_cpu(range);
    if (result.failure) std::rethrow_exception(result.failure);
  }

  const CellStore& store_;
  Context& context_;
  bool named_;
  std::atomic<size_t>& least_rows_;

  ForkSafeMutex mutex_;
  ForkSafeCondition turn_ended_;
  uint32_t generation_ = fork_generation();
  bool busy_ = false;
  std::optional<CpuForecast> cpu_;  // this and the next two are set once
  std::string name_;
  DeviceTerms terms_;
  Demand demand_;  // a guess, until the model has been loaded
  double load_seconds_ = 0;
  Router router_;
  std::shared_ptr<OffloadedModel> loaded_;
  OffloadStats stats_;
  std::shared_ptr<void> reclaimer_;  // last, so that it goes first
};

Offload::Offload(const CellStore& store) : store_(store), least_rows_(SIZE_MAX) {
  if (!has_candidates(store.context)) return;
  least_rows_ = 1;
  scheduler_ = std::make_unique<Scheduler>(store, least_rows_);
}

Offload::~Offload() = default;

void Offload::run(const Job& job, const Rows& rows, const OnCpu& on_cpu) {
  try {
    if (scheduler_ && comes_from_sums(job.request.output))
      return scheduler_->run(job, rows, on_cpu);
    score_on_cpu(store_.context, job, rows, on_cpu);
  } catch (const DeviceFailure& failure) {
    fail(failure.kind(), "{}: {}", store_.file.source().name(), failure.what());
  }
}

void Offload::describe(Stats& stats) const {
  OffloadStats& own = stats.offload;
  if (scheduler_) own = scheduler_->stats();
  if (own.error.empty()) own.error = store_.context.devices.problem();
  if (own.work.rows == 0) return;
  const bool alone = own.work.rows >= stats.rows;
  stats.device = (alone ? "" : stats.device + "+") + own.device;
  stats.kernel = fmt::format("{}{}/{}", alone ? "" : stats.kernel + "+", own.kernel, own.device);
}

}  // namespace deepwood
