#include "src/engine/model.h"

#include <algorithm>

#include "io/base/size.h"
#include "io/open_source.h"
#include "src/engine/early_exit.h"
#include "src/engine/meter.h"
#include "src/engine/offload.h"
#include "src/engine/planner.h"
#include "src/engine/scoring.h"
#include "src/engine/stored_plan.h"
#include "src/engine/verify.h"

namespace deepwood {
namespace {

// The layers below do not know which file they are reading.
template <class Function>
auto naming(const std::string& file, Function function) {
  try {
    return function();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kDamaged && error.kind() != ErrorKind::kUnsupported) throw;
    if (std::string_view(error.what()).starts_with(file)) throw;
    fail(error.kind(), "{} {}: {}", file,
         error.kind() == ErrorKind::kDamaged ? "is damaged" : "cannot be read", error.what());
  }
}

}  // namespace

struct Model::State {
  State(std::shared_ptr<Context> shared, std::unique_ptr<BlockSource> source)
      : context(std::move(shared)), store(*context, std::move(source)) {
    if (least_memory() > context->budget.limit()) {
      fail(ErrorKind::kBudget, "a memory budget of {} is too small for {}; it needs at least {}",
           format_size(context->budget.limit()), name(), format_size(least_memory()));
    }
    memory = context->budget.reserve(kept_memory(), "opening the model");
  }

  const std::string& name() const { return source_name; }
  size_t kept_memory() const { return store.file.memory_size() + features.memory_size(); }
  size_t least_memory() const {
    return kept_memory() + std::max(WoodFile::kStaging, least_stored_memory(store.file, false));
  }

  std::shared_ptr<Context> context;
  CellStore store;
  const std::string& source_name = store.file.source().name();
  FeatureProgram features{store.file.schema()};
  Reservation memory;
  Planner planner{store};
  Offload offload{store};
  Meter meter;
  std::atomic<const char*> kernel{"none"};
};

Model::Model(std::shared_ptr<Context> context, std::unique_ptr<BlockSource> source) {
  naming(std::string(source->name()),
         [&] { state_ = std::make_unique<State>(std::move(context), std::move(source)); });
}

Model::Model(std::shared_ptr<Context> context, const std::string& path)  // NOLINT(performance-*)
    : Model(context, open_source(path, context->io, context->rings)) {}

Model::~Model() = default;

const Schema& Model::schema() const { return state_->store.file.schema(); }
const FeatureProgram& Model::features() const { return state_->features; }
Context& Model::context() const { return *state_->context; }
const CellStore& Model::store() const { return state_->store; }

size_t Model::width(Output output) const {
  const Head& head = schema().head;
  const WoodFile& file = state_->store.file;
  switch (output) {
    case Output::kMargin:
      return width_after(head.to_margin, schema().sum_count());
    case Output::kScore:
      return width_after(head.link, width_after(head.to_margin, schema().sum_count()));
    case Output::kLabel:
      if (head.targets.empty()) {
        fail(ErrorKind::kInvalidArgument,
             "{} is not a classifier, so it has no labels; ask for scores", state_->name());
      }
      return head.targets.size();
    case Output::kShap:
      return width(Output::kMargin) * (schema().columns.size() + 1);
    case Output::kLeaf:
      return file.totals().trees;
    case Output::kPerTree:
      if (file.totals().widest_tree <= 1) return file.totals().trees;
      return naming(state_->name(), [&] {
        size_t columns = 0;
        for (const TreeEntry& tree : file.tables().trees) columns += tree.width;
        return columns;
      });
  }
  fail(ErrorKind::kInvalidArgument, "there is no output {}", static_cast<int>(output));
}

void Model::predict(const Rows& rows, const Request& request) const {
  if (request.output == Output::kShap) fail(ErrorKind::kInvalidArgument, "SHAP needs a Shap");
  State& state = *state_;
  const Meter::Call call(state.meter, rows.count);
  const FeatureProgram::Binding binding = state.features.bind(rows, request.rows);
  const Job job{schema(), state.features, binding, request, rows.count, width(request.output)};
  if (rows.count == 0) return;
  const bool early = naming(state.name(), [&] { return exits_early(state.store, job); });
  const bool stored = early && request.early_exit == EarlyExit::kAlways;
  const auto on_cpu = [&](const Job& job) {
    auto resident = stored ? nullptr : state.planner.choose(job);
    if (resident && score_resident(*state.context, *resident->kernel, resident->viewing(job))) {
      state.kernel.store(resident->name.data(), std::memory_order_relaxed);
      return;
    }
    resident.reset();
    if (early && score_in_rounds(state.store, job)) {
      state.kernel.store(request.tolerance != 0 ? "sampled" : "early", std::memory_order_relaxed);
      return;
    }
    score_stored(state.store, job);
    state.kernel.store("stored", std::memory_order_relaxed);
  };
  naming(state.name(), [&] {
    state.offload.considers(rows) ? state.offload.run(job, rows, on_cpu) : on_cpu(job);
  });
  call.succeeded();
}

void Model::run_query(const char* kernel, size_t rows, const std::function<void()>& work) const {
  const Meter::Call call(state_->meter, rows);
  naming(state_->name(), work);
  state_->kernel.store(kernel, std::memory_order_relaxed);
  call.succeeded();
}

Stats Model::stats() const {
  const CellStore& store = state_->store;
  Stats stats{.rows = state_->meter.rows(),
              .seconds = state_->meter.seconds(),
              .reads = store.file.counters().reads,
              .bytes_read = store.file.counters().bytes,
              .cache_hits = store.cache_hits,
              .peak_memory = context().budget.peak(),
              .io = std::string(store.file.source().method()),
              .kernel = fmt::format("{}/{}", state_->kernel.load(), store.isa.name),
              .device = "cpu",
              .unseen = state_->features.unseen_counts()};
  state_->offload.describe(stats);
  return stats;
}

Summary Model::summary() const {
  return naming(state_->name(), [&] {
    return summarise(store(), state_->least_memory(), state_->planner.resident_memory());
  });
}

void Model::verify(const std::function<void(double)>& progress) const {
  naming(state_->name(), [&] {
    verify_file(state_->store, [&](double done) {
      if (progress) progress(done);
    });
  });
}

}  // namespace deepwood
