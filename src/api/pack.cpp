#include "src/api/pack.h"

#include <optional>

#include "io/atomic_file.h"
#include "io/base/error.h"
#include "io/base/host.h"
#include "io/file_source.h"
#include "layout/read/tree_reader.h"
#include "layout/write/blockset_packer.h"
#include "src/api/sample.h"

namespace deepwood {
namespace {

using Approve = std::function<void(const std::string& path)>;

void commit_approved(AtomicFile& file, const Approve& approve) {
  if (approve) approve(file.readable_path());
  file.commit();
}

}  // namespace

struct Packer::State {
  State(const std::string& output, PackOptions given)
      : path(output),
        options(std::move(given)),
        budget(options.memory != 0 ? options.memory : default_memory_budget()),
        file(output),
        packer(std::in_place, file, budget,
               BlocksetOptions{options.block_size, options.compress, {}}),
        builder(*packer, budget) {}

  // A sample can be keyed only once the whole model is known. So the first file is a spill, and is
  // packed again.
  void commit_with_sample(const Approve& approve) {
    const WoodFile spill(open_file_source(file.readable_path(), IoMode::kAuto, make_ring_pool()),
                         budget);
    spill.tables();
    const Reservation reading = budget.reserve(
        spill.memory_size() + memory_to_read_trees(spill, Notes::kRead), "repacking");
    const Sample sample = take_sample(spill.schema(), options.sample, budget);
    AtomicFile final_file(path);
    BlocksetPacker repacker(final_file, budget,
                            {options.block_size, options.compress, sample.rows});
    repacker.begin(spill.schema().keys);
    read_trees(spill, Notes::kRead, [&](const Tree& tree) { repacker.add(tree); });
    repacker.finish(spill.schema());
    commit_approved(final_file, approve);
  }

  std::string path;
  PackOptions options;
  Budget budget;
  AtomicFile file;
  std::optional<BlocksetPacker> packer;
  Builder builder;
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

void Packer::commit(const Approve& approve) {
  Builder& open = builder();
  state_->finished = true;
  open.finish();
  state_->packer.reset();
  if (state_->options.sample) {
    state_->commit_with_sample(approve);
  } else {
    commit_approved(state_->file, approve);
  }
}

}  // namespace deepwood
