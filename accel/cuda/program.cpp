#include "accel/cuda/program.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "accel/offload/stopwatch.h"
#include "io/base/aligned_buffer.h"

namespace deepwood::gpu {
namespace {

size_t value_bytes(const RawRows& rows) {
  return rows.type == Precision::kFloat32 ? sizeof(float) : sizeof(double);
}

// Whether MakeKeys does all that the feature program would, for a matrix.
bool has_plain_slots(const Schema& schema) {
  const auto is_plain = [&](const Slot& slot) {
    if (slot.kind == SlotKind::kMember || slot.kind == SlotKind::kCounter) return false;
    const Coding coding = schema.columns[slot.source].coding;
    return slot.transform == kNoTransform && slot.rounding == schema.keys &&
           (coding == Coding::kNumber ||
            (coding != Coding::kHash && schema.input.arrays_hold_codes));
  };
  return !schema.slots.empty() && schema.raw_columns.empty() && schema.counters.empty() &&
         schema.transforms.empty() && std::ranges::all_of(schema.slots, is_plain);
}

struct GpuProgram final : Program {
  GpuProgram(Gpu& gpu, const Placement& placement, std::unique_ptr<Trees> trees,
             std::optional<bool> sends_ranks)
      : gpu(gpu),
        placement{placement.schema, {}, placement.yield, 0, placement.chunk_rows, placement.lanes},
        schema(placement.schema),
        tree_count(placement.trees.size()),
        narrow(has_narrow_terminals(placement.trees)),
        layout(placement),
        trees(std::move(trees)),
        bus(std::max<size_t>(placement.lanes / 2, 1), sends_ranks) {}

  void add(const Tree& tree) override { trees->add(tree); }

  void finish() override {
    trees->finish();
    if (!adds()) return;
    std::vector<SumStart> sum_starts;
    for (const Forest& forest : schema.forests) {
      for (const double base : forest.base) sum_starts.push_back({base, forest.sum});
    }
    starts = gpu.upload(sum_starts);
    if (!has_plain_slots(schema)) return;
    std::vector<SlotRule> slot_rules;
    for (const Slot& slot : schema.slots) slot_rules.push_back({slot.source, slot.kind});
    rules = gpu.upload(slot_rules);
  }

  std::unique_ptr<Lane> make_lane() override;

  bool reads(const RawRows& rows, size_t count) const override {
    if (!rules) return false;
    if (!rows.on_device && (rows.column_stride != 1 || rows.row_stride < schema.columns.size() ||
                            rows.row_stride * value_bytes(rows) > layout.value_row_bytes)) {
      return false;
    }
    const auto* first = static_cast<const std::byte*>(rows.data);
    const Place place = rows.on_device ? Place::kDevice : Place::kPinned;
    return gpu.locate(first) == place && gpu.locate(first + extent(rows, count) - 1) == place;
  }

  size_t extent(const RawRows& rows, size_t count) const {
    return ((count - 1) * rows.row_stride + (schema.columns.size() - 1) * rows.column_stride + 1) *
           value_bytes(rows);
  }
  bool adds() const { return placement.yield == Yield::kSums; }

  Gpu& gpu;
  Placement placement;  // without its trees
  const Schema& schema;
  size_t tree_count;
  bool narrow;
  LaneLayout layout;
  std::unique_ptr<Trees> trees;
  BusChoice bus;
  Memory starts;
  Memory rules;  // null unless the device can make the keys
};

class GpuLane final : public Lane {
 public:
  explicit GpuLane(GpuProgram& program)
      : program_(program),
        schema_(program.schema),
        layout_(program.layout),
        device_(
            program.gpu.allocate(Place::kDevice, layout_.scratch + program.trees->scratch_bytes())),
        flags_(program.gpu.allocate(Place::kPinned, 2 * sizeof(uint32_t))),
        stream_(program.gpu.make_stream()) {
    std::memset(flags_.get(), 0, 2 * sizeof(uint32_t));
  }

  std::byte* staging(size_t bytes) override {
    staging_ = program_.gpu.allocate(Place::kPinned, bytes);
    return staging_.get();
  }

  void start(const Batch& batch) override {
    rows_ = batch.rows;
    from_raw_ = batch.raw.data != nullptr;
    ranked_ = !from_raw_ && rank(batch);
    const DeviceBatch on_device{rows_, ranked_ ? nullptr : at(layout_.keys),
                                reinterpret_cast<double*>(at(layout_.raw)),
                                Sums{at(layout_.sums), layout_.sum_stride}, at(layout_.scratch)};
    stream_->mark(0);
    upload(batch);
    stream_->mark(1);
    if (from_raw_) make_keys(batch.raw);
    if (program_.adds() && batch.starts_at_base) {
      stream_->launch(StartSums{as<SumStart>(program_.starts),
                                static_cast<uint32_t>(schema_.sum_count()), rows_, on_device.sums});
    }
    program_.trees->enqueue(*stream_, on_device);
    stream_->mark(2);
    download(batch);
    stream_->mark(3);
  }

  Outcome wait() override {
    stream_->finish();
    const StageTimes times = {stream_->seconds_after(0), stream_->seconds_after(1),
                              stream_->seconds_after(2)};
    if (ranked_) {
      program_.bus.saw_ranks(rows_, times, ranking_seconds_);
    } else if (const size_t ranks = program_.trees->rank_bytes(rows_); ranks > 0 && !from_raw_) {
      program_.bus.saw_keys(rows_, times,
                            static_cast<double>(keys_size()) / static_cast<double>(ranks));
    }
    return {.times = times, .needs_host = from_raw_ && as<uint32_t>(flags_)[kRefused] != 0};
  }

  void terminals(size_t tree, std::span<uint32_t> out) const override {
    if (program_.narrow) {
      std::copy_n(as<uint16_t>(transit_) + tree * rows_, out.size(), out.begin());
    } else {
      std::copy_n(as<uint32_t>(transit_) + tree * rows_, out.size(), out.begin());
    }
  }

 private:
  enum Flag : uint8_t { kZero, kRefused };

  std::byte* at(size_t offset) const { return device_.get() + offset; }
  size_t keys_size() const { return rows_ * row_keys(schema_) * key_bytes(schema_); }
  size_t terminals_size(size_t rows) const {
    return rows * program_.tree_count * (program_.narrow ? 2 : 4);
  }

  void reserve_transit(size_t bytes) {
    if (!transit_) transit_ = program_.gpu.allocate(Place::kPinned, bytes);
  }

  bool rank(const Batch& batch) {
    const size_t bytes = program_.trees->rank_bytes(program_.placement.chunk_rows);
    if (bytes == 0 || bytes > most_rank_bytes(program_.placement) || !program_.bus.sends_ranks())
      return false;
    reserve_transit(bytes);
    Stopwatch watch;
    program_.trees->rank(batch.keys.keys, rows_, as<uint8_t>(transit_));
    ranking_seconds_ = watch.lap();
    return true;
  }

  void upload(const Batch& batch) {
    if (from_raw_) {
      stream_->copy({at(layout_.refused), as<uint32_t>(flags_) + kZero, sizeof(uint32_t)});
      if (!batch.raw.on_device) {
        stream_->copy({at(layout_.values), batch.raw.data, program_.extent(batch.raw, rows_)});
      }
    } else if (ranked_) {
      stream_->copy({at(layout_.scratch), transit_.get(), program_.trees->rank_bytes(rows_)});
    } else {
      stream_->copy({at(layout_.keys), batch.keys.keys, keys_size()});
    }
    if (!program_.adds()) return;
    if (const size_t count = schema_.raw_columns.size(); count > 0) {
      stream_->copy({at(layout_.raw), batch.keys.raw, rows_ * count * sizeof(double)});
    }
    if (!batch.starts_at_base) {
      stream_->copy({at(layout_.sums), batch.sums.data, rows_ * sum_bytes(schema_),
                     schema_.sum_count(), layout_.sum_stride, batch.sums.stride});
    }
  }

  void make_keys(const RawRows& raw) {
    with_key(schema_, [&]<class Key>(Key) {
      const InputRules& input = schema_.input;
      stream_->launch(MakeKeys<Key>{
          raw.on_device ? raw.data : at(layout_.values), raw.type, raw.row_stride,
          raw.column_stride, rows_, row_keys(schema_), as<SlotRule>(program_.rules),
          static_cast<RealOf<Key>>(input.missing_marker),
          static_cast<RealOf<Key>>(input.tiny > 0 ? input.tiny : 0), input.refuse_missing,
          input.refuse_infinity, reinterpret_cast<Key*>(at(layout_.keys)),
          reinterpret_cast<uint32_t*>(at(layout_.refused))});
    });
  }

  void download(const Batch& batch) {
    if (from_raw_) {
      stream_->copy({as<uint32_t>(flags_) + kRefused, at(layout_.refused), sizeof(uint32_t)});
    }
    if (program_.adds()) {
      stream_->copy({batch.sums.data, at(layout_.sums), rows_ * sum_bytes(schema_),
                     schema_.sum_count(), batch.sums.stride, layout_.sum_stride});
    } else if (program_.tree_count > 0) {
      reserve_transit(terminals_size(program_.placement.chunk_rows));
      stream_->copy({transit_.get(), at(layout_.scratch), terminals_size(rows_)});
    }
  }

  GpuProgram& program_;
  const Schema& schema_;
  const LaneLayout& layout_;
  Memory device_;
  Memory flags_;
  Memory staging_;
  Memory transit_;                  // ranks on their way there, or terminals on their way back
  std::unique_ptr<Stream> stream_;  // after the memory, so that its work ends first

  size_t rows_ = 0;
  bool from_raw_ = false;
  bool ranked_ = false;
  double ranking_seconds_ = 0;
};

std::unique_ptr<Lane> GpuProgram::make_lane() { return std::make_unique<GpuLane>(*this); }

}  // namespace

LaneLayout::LaneLayout(const Placement& placement) {
  const Schema& schema = placement.schema;
  const size_t rows = placement.chunk_rows;
  const bool adds = placement.yield == Yield::kSums;
  const size_t key_row_bytes = row_keys(schema) * key_bytes(schema);
  value_row_bytes = adds && has_plain_slots(schema) ? key_row_bytes + key_row_bytes / 2 : 0;
  sum_stride = align_up(rows * sum_bytes(schema), sizeof(double));
  size_t end = 0;
  const auto add = [&](size_t bytes) {
    return std::exchange(end, align_up(end + bytes, kAlignment));
  };
  values = add(rows * value_row_bytes);
  keys = add(rows * key_row_bytes);
  raw = add(adds ? rows * schema.raw_columns.size() * sizeof(double) : 0);
  sums = add(adds ? sum_stride * schema.sum_count() : 0);
  refused = add(sizeof(uint32_t));
  scratch = end;
}

size_t sum_bytes(const Schema& schema) {
  const bool has_doubles =
      std::ranges::count(schema.forests, Precision::kFloat64, &Forest::sum) > 0;
  return has_doubles ? sizeof(double) : sizeof(float);
}

size_t most_rank_bytes(const Placement& placement) {
  const Schema& schema = placement.schema;
  return blocks_for(placement.chunk_rows) * kBlockThreads * row_keys(schema) * key_bytes(schema);
}

size_t table_bytes(const Schema& schema) {
  return schema.sum_count() * sizeof(SumStart) + schema.slots.size() * sizeof(SlotRule) +
         2 * kAlignment;
}

std::unique_ptr<Program> make_program(Gpu& gpu, const Placement& placement,
                                      std::unique_ptr<Trees> trees,
                                      std::optional<bool> sends_ranks) {
  return std::make_unique<GpuProgram>(gpu, placement, std::move(trees), sends_ranks);
}

}  // namespace deepwood::gpu
