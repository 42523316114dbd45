#include "src/api/pack.h"

#include <algorithm>
#include <optional>

#include "io/atomic_file.h"
#include "io/base/error.h"
#include "io/base/host.h"
#include "io/base/size.h"
#include "io/file_source.h"
#include "layout/format/archive.h"
#include "layout/read/tree_reader.h"
#include "layout/write/blockset_packer.h"
#include "layout/write/trex_packer.h"
#include "src/api/sample.h"

namespace deepwood {

// Trees stream into a BLOCKSET file. The sample can be keyed, and the layouts compared, only once
// the whole model is known; if that calls for another file, the first serves as a spill.
struct Packer::State final : TreeSink {
  State(const std::string& output, PackOptions given)
      : path(output),
        options(std::move(given)),
        budget(options.memory != 0 ? options.memory : default_memory_budget()),
        file(output),
        writer(std::in_place, file, budget, write_options()) {
    if (options.layout.value_or(file.can_read_back() ? Layout::kTrex : Layout::kBlockset) ==
        Layout::kTrex) {
      survey.emplace(budget);
    }
    packer.emplace(*writer, survey ? &*survey : nullptr);
  }

  WriteOptions write_options() const { return {options.block_size, options.compress, sample.rows}; }

  void begin(Precision keys) override { packer->begin(keys); }
  void add(const Tree& tree) override { packer->add(tree); }
  void finish(const Schema& schema) override {
    if (options.sample) sample = take_sample(schema, options.sample, budget);
    if (survey) {
      try_for_trex([&] {
        if (!survey->close()) {
          fail(ErrorKind::kBudget, "a memory budget of {} is too small to plan the T-REX layout",
               format_size(budget.limit()));
        }
        plan = plan_trex(*survey, schema, write_options(), options.workload, budget);
      });
    }
    add_comparison(*writer);
    packer->finish(schema);
    packer.reset();
    survey.reset();
    writer.reset();
  }

  // Unless T-REX was asked for, a budget that is too small for it leaves BLOCKSET.
  bool try_for_trex(const std::function<void()>& work) const {
    try {
      work();
      return true;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kBudget || options.layout) throw;
      return false;
    }
  }

  void add_comparison(ForestWriter& to) const {
    if (plan)
      to.container().add_section(SectionType::kComparison, false, encoded(plan->comparison));
  }

  void repack(Layout layout, AtomicFile& into) {
    const WoodFile spill(open_file_source(file.readable_path(), IoMode::kAuto, make_ring_pool()),
                         budget);
    spill.tables();
    const Reservation reading = budget.reserve(
        spill.memory_size() + memory_to_read_trees(spill, Notes::kRead), "repacking");
    ForestWriter rewriter(into, budget, write_options());
    add_comparison(rewriter);
    const auto stream_to = [&](TreeSink&& sink) {
      sink.begin(spill.schema().keys);
      read_trees(spill, Notes::kRead, [&](const Tree& tree) { sink.add(tree); });
      sink.finish(spill.schema());
    };
    if (layout == Layout::kBlockset) return stream_to(BlocksetPacker(rewriter));
    const size_t room = std::min(
        {(budget.limit() - budget.used()) / 3, 3 * spill.header().file_size, size_t{256} << 20});
    SpillQueue queue(path,
                     budget.reserve(std::max(room, SpillQueue::kLeastMemory), "sorting cells"));
    stream_to(TrexPacker(rewriter, budget, *plan, queue));
  }

  void commit(const std::function<void(const std::string&)>& approve) {
    std::optional<AtomicFile> second;
    const bool is_trex = plan && (options.layout || plan->wins) &&
                         try_for_trex([&] { repack(Layout::kTrex, second.emplace(path)); });
    if (!is_trex) second.reset();
    if (!is_trex && options.sample) repack(Layout::kBlockset, second.emplace(path));
    plan.reset();
    sample = {};
    AtomicFile& result = second ? *second : file;
    if (approve) approve(result.readable_path());
    result.commit();
  }

  std::string path;
  PackOptions options;
  Budget budget;
  Sample sample;
  std::optional<TrexPlan> plan;
  AtomicFile file;
  std::optional<Survey> survey;
  std::optional<ForestWriter> writer;
  std::optional<BlocksetPacker> packer;
  Builder builder{*this, budget};
  bool finished = false;
};

Packer::Packer(const std::string& path, PackOptions options)
    : state_(std::make_unique<State>(path, std::move(options))) {}

Packer::~Packer() = default;

void Packer::add_file(const std::string& path, const ImportOptions& options) {
  import_file(path, options, builder());
}

Builder& Packer::builder() {
  if (state_->finished) fail(ErrorKind::kInvalidArgument, "the packer has already finished");
  return state_->builder;
}

void Packer::commit(const std::function<void(const std::string&)>& approve) {
  Builder& open = builder();
  state_->finished = true;
  open.finish();
  state_->commit(approve);
}

void Packer::commit_copy(const WoodFile& file, const std::function<void()>& poll) {
  State& state = *state_;
  state.finished = true;
  file.tables();
  Reservation reading = state.budget.reserve(
      file.memory_size() + memory_to_read_trees(file, Notes::kRead), "repacking");
  state.begin(file.schema().keys);
  read_trees(file, Notes::kRead, [&](const Tree& tree) {
    poll();
    state.add(tree);
  });
  reading = {};
  state.finish(file.schema());
  state.commit({});
}

}  // namespace deepwood
