#include "src/query/shap.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <mutex>

#include "index/key.h"
#include "io/base/aligned_buffer.h"
#include "io/base/share_out.h"
#include "src/engine/chunk.h"
#include "src/engine/working_memory.h"
#include "src/query/shap_program.h"

namespace deepwood {
namespace {

constexpr int kKeptRank = BlockCache::kNormalRank + 1;
// Reading a tree costs about as much as explaining 100 rows with it.
constexpr size_t kSweepRows = 4096;
constexpr size_t kSweepBytes = size_t{64} << 20;
// With nothing to read, a worker's rows should stay in the CPU's cache.
constexpr size_t kKeptRows = 256;
// Larger programs are kept only once they have been needed twice.
constexpr size_t kAlwaysKept = size_t{32} << 20;

ShapKernel* shap_kernel([[maybe_unused]] const Isa& isa) {
#ifdef DEEPWOOD_EMBEDDED
  fail(ErrorKind::kUnsupported, "the predict-only build has no SHAP");
#else
#ifdef __x86_64__
  if (isa.register_bytes == 64) return shap_avx512;
  if (isa.register_bytes == 32) return shap_avx2;
#endif
  return shap_baseline;
#endif
}

// What each sum is multiplied by on its way to the margin.
std::vector<double> margin_scales(const Schema& schema) {
  std::vector<double> scales(schema.sum_count(), 1);
  for (const Step& step : schema.head.to_margin) {
    if (step.op == Op::kAdd) continue;
    if (step.op != Op::kMultiply && step.op != Op::kAverage && step.op != Op::kDivide) {
      fail(ErrorKind::kUnsupported,
           "SHAP needs margins that are sums of trees, and this model's head transforms them");
    }
    run_steps({&step, 1}, Precision::kFloat64, scales.data(), 1, scales.size(), scales.size());
  }
  return scales;
}

void refuse_linear_leaves(const WoodFile& file) {
  if (std::ranges::count(file.tables().trees, LeafKind::kLinear, &TreeEntry::leaf_kind) == 0)
    return;
  fail(ErrorKind::kUnsupported, "SHAP is not implemented for linear leaves");
}

}  // namespace

struct Shap::Kept {
  std::shared_ptr<const Players> players;
  std::vector<ShapProgram> programs;
  std::vector<Reservation> memory;
  std::vector<double> expected;
};

// Rows go in chunks, and a chunk in blocks, which threads take for one program after another.
class Shap::Call {
 public:
  Call(const Shap& shap, const Job& job, std::vector<double> scales)
      : shap_(shap),
        store_(shap.model_.store()),
        job_(job),
        scales_(std::move(scales)),
        kept_(shap.kept()),
        players_(kept_ ? kept_->players : std::make_shared<Players>(job.schema)),
        levels_(greatest_depth(store_.file) + 1) {
    plan();
    memory_ = AlignedBuffer(blocks_ * block_size() + workers_ * worker_size());
  }

  void run() {
    for (first_ = 0; first_ < job_.rows; first_ += count_) {
      count_ = std::min(blocks_ * stride_, job_.rows - first_);
      each_block([&](const Block& block, std::byte* scratch) { load(block, scratch); });
      if (kept_) {
        for (const ShapProgram& program : kept_->programs) walk(program);
        expected_ = kept_->expected;
      } else {
        sweep();
      }
      each_block([&](const Block& block, std::byte* scratch) {
        for (size_t row = 0; row < block.rows; ++row) {
          answer(block, row, reinterpret_cast<double*>(scratch));
        }
      });
    }
  }

 private:
  struct Block {
    size_t first;  // in the job
    size_t rows;
    int64_t* keys;
    double* shares;  // sum after sum
    uint8_t* bad;
  };

  size_t key_count() const { return job_.schema.slots.size() * stride_; }
  size_t share_count() const { return players_->columns.size() * stride_; }  // of a sum
  size_t block_size() const { return 8 * (key_count() + scales_.size() * share_count()) + 64; }
  size_t worker_size() const {
    return align_up(std::max({levels_ * shap_level_size(stride_),
                              job_.features.scratch_size(job_.binding, stride_),
                              8 * (scales_.size() + job_.schema.columns.size())}),
                    64);
  }

  void plan() {
    // Players take less than this for a slot.
    const size_t fixed = 128 * job_.schema.slots.size() + 16 * scales_.size() +
                         (kept_ ? 0 : memory_to_compile_shap(store_.file));
    const auto needed = [&] { return fixed + blocks_ * block_size() + workers_ * worker_size(); };
    const size_t least = needed();

    const size_t threads = store_.context.threads.size();
    size_t rows = std::min(job_.rows, threads * (kept_ ? kKeptRows : kSweepRows));
    if (job_.request.chunk_rows > 0) rows = std::min(rows, job_.request.chunk_rows);
    const auto divide = [&](size_t stride) {
      stride_ = stride;
      blocks_ = std::min((rows + stride - 1) / stride, threads + kSweepBytes / block_size());
      workers_ = std::min(threads, blocks_);
    };
    divide(rows > kNarrowBlock ? kWideBlock : kNarrowBlock);
    reservation_ = take_working_memory(store_, least, needed(), "SHAP");
    if (fixed + block_size() + worker_size() > reservation_.size()) divide(kNarrowBlock);
    while (needed() > reservation_.size()) {
      blocks_ = blocks_ * 3 / 4;
      workers_ = std::min(workers_, blocks_);
    }
  }

  void each_block(const std::function<void(const Block&, std::byte* scratch)>& work) {
    const size_t blocks = (count_ + stride_ - 1) / stride_;
    share_out(store_.context.threads, workers_, blocks, [&](size_t worker, size_t number) {
      auto* keys = reinterpret_cast<int64_t*>(memory_.data() + number * block_size());
      auto* shares = reinterpret_cast<double*>(keys + key_count());
      work({first_ + number * stride_, std::min(stride_, count_ - number * stride_), keys, shares,
            reinterpret_cast<uint8_t*>(shares + scales_.size() * share_count())},
           memory_.data() + blocks_ * block_size() + worker * worker_size());
      if (worker == 0) job_.poll();
    });
  }

  void load(const Block& block, std::byte* scratch) const {
    std::memset(block.keys, 0, block_size());
    if (!job_.features.run(job_.binding, block.first, block.rows, {block.keys, 1, stride_, nullptr},
                           scratch, block.bad)) {
      std::fill_n(block.bad, block.rows, 0);
    }
    if (job_.schema.keys == Precision::kFloat64) return;
    for (size_t i = key_count(); i-- > 0;) {
      const auto key = deepwood::load<int32_t>(reinterpret_cast<std::byte*>(block.keys), i);
      block.keys[i] = key == kMissingKey<int32_t> ? kMissingKey<int64_t> : key;
    }
  }

  void walk(const ShapProgram& program) {
    each_block([&](const Block& block, std::byte* scratch) {
      for (const ShapPass& pass : program.passes) {
        double* shares = block.shares + pass.sum * share_count();
        kernel_(pass, program.splits.data(),
                {block.keys, shares, stride_, block.rows, program.sets.data()}, scratch);
      }
    });
  }

  // Reads the trees for this chunk, and keeps them for the next if they fit.
  void sweep() {
    Budget& budget = store_.context.budget;
    const size_t most = std::min(budget.limit() / 2, shap_.sweeps_++ == 0 ? kAlwaysKept : SIZE_MAX);
    size_t bytes = 0;
    for (const TreeEntry& tree : store_.file.tables().trees)
      bytes += tree.splits * sizeof(ShapSplit);
    auto kept = bytes <= most ? std::make_shared<Kept>() : nullptr;
    bytes = 0;
    expected_ = compile_shap(store_.file, *players_, [&](const ShapProgram& program) {
      walk(program);
      if (kept && (bytes += program.size()) <= most) {
        budget.reclaim(program.size(), kKeptRank);
        if (std::optional<Reservation> memory = budget.try_reserve(program.size())) {
          kept->memory.push_back(std::move(*memory));
          kept->programs.push_back(program);
          return;
        }
      }
      kept.reset();
    });
    if (!kept) return;
    kept->players = players_;
    kept->expected = expected_;
    shap_.keep(kept_ = kept);
  }

  void answer(const Block& block, size_t row, double* scratch) const {
    const Schema& schema = job_.schema;
    const size_t at = block.first + row;
    if (block.bad[row] != 0) {
      for (size_t i = 0; i < job_.width; ++i) job_.put(at, i, std::nan(""));
      return;
    }
    const std::span biases(scratch, scales_.size());
    const double* offsets = job_.request.offsets;
    if (offsets != nullptr) offsets += at * biases.size();
    const bool replaces = offsets != nullptr && schema.offset == OffsetRule::kReplacesBase;
    size_t sum = 0;
    for (const Forest& forest : schema.forests) {
      for (const double base : forest.base) {
        biases[sum] = (replaces ? offsets[sum] : base) + expected_[sum];
        ++sum;
      }
    }
    run_steps(schema.head.to_margin, Precision::kFloat64, scratch, 1, sum, sum);

    const std::span totals(scratch + biases.size(), schema.columns.size());
    const double* share = block.shares + row;
    size_t next = 0;
    for (sum = 0; sum < biases.size(); ++sum) {
      std::ranges::fill(totals, 0);
      for (const std::vector<uint32_t>& columns : players_->columns) {
        for (const uint32_t column : columns) {
          totals[column] += *share * scales_[sum] / static_cast<double>(columns.size());
        }
        share += stride_;
      }
      for (const double total : totals) job_.put(at, next++, total);
      job_.put(at, next++, biases[sum] + (offsets == nullptr || replaces ? 0 : offsets[sum]));
    }
  }

  const Shap& shap_;
  const CellStore& store_;
  const Job& job_;
  ShapKernel* kernel_ = shap_kernel(store_.isa);
  std::vector<double> scales_;  // by sum
  std::shared_ptr<const Kept> kept_;
  std::shared_ptr<const Players> players_;
  size_t levels_;
  size_t stride_ = kNarrowBlock;  // rows in a block
  size_t blocks_ = 1;
  size_t workers_ = 1;
  Reservation reservation_;
  AlignedBuffer memory_;  // the blocks, then each worker's scratch
  std::vector<double> expected_;
  size_t first_ = 0;  // of the chunk
  size_t count_ = 0;
};

std::shared_ptr<const Shap::Kept> Shap::kept() const {
  const std::lock_guard lock(mutex_);
  return kept_;
}

void Shap::keep(std::shared_ptr<const Kept> kept) const {
  // What these two displace is freed after the lock is gone.
  std::shared_ptr<void> reclaimer =
      kept ? model_.context().budget.add_reclaimer(kKeptRank, [this](size_t) { keep(nullptr); })
           : nullptr;
  const std::lock_guard lock(mutex_);
  kept_.swap(kept);
  if (!reclaimer_) reclaimer_.swap(reclaimer);
}

void Shap::run(const Rows& rows, const Request& request) const {
  const Schema& schema = model_.schema();
  const FeatureProgram::Binding binding = model_.features().bind(rows, request.rows);
  const Job job{schema,  model_.features(), binding,
                request, rows.count,        model_.width(Output::kShap)};
  model_.run_query("shap", rows.count, [&] {
    refuse_linear_leaves(model_.store().file);
    std::vector<double> scales = margin_scales(schema);
    if (rows.count > 0) Call(*this, job, std::move(scales)).run();
  });
}

}  // namespace deepwood
