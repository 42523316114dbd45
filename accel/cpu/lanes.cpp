#include "accel/cpu/lanes.h"

#include <algorithm>
#include <numeric>

#include "accel/cpu/isa.h"
#include "accel/cpu/leaf_vectors.h"
#include "accel/cpu/linear_leaves.h"
#include "accel/leaves.h"

namespace deepwood {
namespace {

int8_t offset_byte(size_t value) { return static_cast<int8_t>(value ^ 0x80); }

bool holds_floats(const Destination& to) {
  return to.precision == Precision::kFloat32 && to.leaf_kind != LeafKind::kLinear;
}

// Where every tree goes, worked out from the directory.
struct Plan {
  struct Seat {
    uint32_t first_split;
    uint32_t group;
    uint32_t lane;
    uint32_t run;
    uint32_t in_run;
  };
  std::vector<Seat> seats;  // by tree
  std::vector<LaneGroup> groups;
  std::vector<LaneRun> runs;
  size_t splits = 0;
  std::array<size_t, 2> values = {};  // by precision
  size_t additions = 0;
};

Plan plan_for(const Schema& schema, std::span<const TreeEntry> trees) {
  const Destinations destinations(schema);
  Plan plan;
  plan.seats.resize(trees.size());
  const std::vector<uint32_t> order = order_by_destination(
      trees.size(), [&](size_t t) { return destinations.of(trees[t].role()); });
  for (size_t i = 0; i < order.size(); ++i) {
    const TreeEntry& tree = trees[order[i]];
    const Destination to = destinations.of(tree.role());
    if (i % kLanes == 0) {
      if (i > 0) plan.splits += plan.groups.back().splits;
      plan.groups.push_back({0, 0});
    }
    LaneGroup& group = plan.groups.back();
    if (group.runs == 0 || plan.runs.back().to != to) {
      plan.runs.push_back({to, 0, 0, 0});
      ++group.runs;
    }
    LaneRun& run = plan.runs.back();
    plan.seats[order[i]] = {static_cast<uint32_t>(plan.splits), static_cast<uint32_t>(i / kLanes),
                            static_cast<uint32_t>(i % kLanes),
                            static_cast<uint32_t>(plan.runs.size() - 1), run.trees++};
    group.splits = std::max(group.splits, tree.splits);
    run.leaves = std::max(run.leaves, tree.splits + 1);
    plan.additions += to.leaf_kind == LeafKind::kLinear ? 2 + tree.terms / (tree.splits + 1)
                      : lies_side_by_side(to)           ? 1 + to.width / 8
                                                        : to.width;
  }
  if (!plan.groups.empty()) plan.splits += plan.groups.back().splits;
  for (LaneRun& run : plan.runs) {
    size_t& values = plan.values[holds_floats(run.to) ? 0 : 1];
    run.first_value = values;
    values += padded_width(run.to) * run.trees * run.leaves;
  }
  return plan;
}

Cost cost_of(const Isa& isa, const Plan& plan, size_t inputs, size_t set_slots) {
  // AVX2 permutes 16 bytes at a time; the others, 64.
  const size_t tables = std::bit_ceil(inputs) / (isa.register_bytes == 32 ? 16 : 64);
  const size_t per_split = 2 + (kLanes / isa.register_bytes) * (1 + std::max<size_t>(tables, 1));
  const size_t sets = set_slots * (60 + plan.splits / 2);
  return {static_cast<double>(plan.splits * per_split + 3 * plan.additions + 12 * inputs + sets) *
              kCycle,
          1};
}

template <class Key>
class LanesKernel final : public Kernel {
 public:
  LanesKernel(const Isa& isa, const Schema& schema, std::span<const TreeEntry> trees)
      : isa_(isa),
        plan_(plan_for(schema, trees)),
        sets_(plan_.splits, LaneSetsBuilder::allowance(trees)) {
    LaneSplits never_right{};
    std::ranges::fill(never_right.marks, INT8_MAX);
    program_.splits.assign(plan_.splits, never_right);
    program_.floats.resize(plan_.values[0]);
    program_.doubles.resize(plan_.values[1]);
    program_.raw_count = schema.raw_columns.size();
    catalog_.reserve(plan_.splits * kLanes);
  }

  void add(const Tree& tree) override {
    const Plan::Seat& seat = plan_.seats[added_++];
    const LaneRun& run = plan_.runs[seat.run];
    const std::vector<LeafRange> ranges = leaf_ranges(tree);
    std::vector<double> values(run.to.width);
    for (size_t i = 0; i < ranges.size(); ++i) {
      const Node& node = tree.nodes[i];
      if (!node.is_leaf()) {
        const uint32_t split =
            seat.first_split + plan_.groups[seat.group].splits - ranges[i].middle;
        program_.splits[split].firsts[seat.lane] = offset_byte(ranges[i].first);
        if (node.is_set()) {
          sets_.add(tree, node, split, seat.lane);
        } else {
          catalog_.add(node, split * kLanes + seat.lane);
        }
        continue;
      }
      std::ranges::fill(values, 0);
      if (run.to.leaf_kind == LeafKind::kLinear) {
        values[0] = std::bit_cast<double>(append_linear(tree, node.leaf(), program_.terms));
        program_.weights.resize(plan_.seats.size());
        program_.weights[seat.group * kLanes + seat.lane] = tree.role.weight;
      } else {
        spread_leaf(tree, node.leaf(), run.to.precision, values.data(), 1);
      }
      for (size_t k = 0; k < values.size(); ++k) {
        const size_t leaf = seat.in_run * run.leaves + node.leaf();
        const size_t at =
            run.first_value + (lies_side_by_side(run.to) ? leaf * padded_width(run.to) + k
                                                         : k * run.trees * run.leaves + leaf);
        if (holds_floats(run.to)) {
          program_.floats[at] = static_cast<float>(values[k]);
        } else {
          program_.doubles[at] = values[k];
        }
      }
    }
  }

  bool finish() override {
    if (!sets_.finish(program_.sets)) return false;
    std::vector<LaneInput>& inputs = program_.inputs;
    program_.rulers =
        catalog_.finish<Key>([&](uint32_t place, uint32_t ruler, size_t mark, bool missing_left) {
          const auto is_wanted = [&](size_t back) {
            return inputs.size() >= back && inputs.end()[-back].ruler == ruler &&
                   inputs.end()[-back].missing_left == missing_left;
          };
          if (!is_wanted(1) && !is_wanted(2)) inputs.push_back({ruler, missing_left});
          LaneSplits& splits = program_.splits[place / kLanes];
          splits.inputs[place % kLanes] = inputs.size() - (is_wanted(1) ? 1 : 2);
          splits.marks[place % kLanes] = offset_byte(mark);
        });
    needs_.chunk_rows = 64;
    needs_.scratch = program_.sets.blocks * sizeof(LaneBits);
    needs_.cost = cost_of(isa_, plan_, inputs.size(), program_.sets.slots.size());
    program_.groups = std::move(plan_.groups);
    program_.runs = std::move(plan_.runs);
    plan_ = {};
    needs_.memory = memory_of(program_.splits) + memory_of(program_.runs) +
                    program_.sets.memory_size() + memory_of(program_.floats) +
                    memory_of(program_.doubles) + memory_of(program_.terms) +
                    memory_of(program_.weights);
    for (const SlotRuler<Key>& slot : program_.rulers) needs_.memory += slot.ruler.memory_size();
    return inputs.size() <= isa_.rank_table;
  }

  void accumulate(const KeyBlock& keys, size_t rows, const Sums& sums,
                  std::byte* scratch) const override {
    isa_.routines<Key>().lanes(program_, keys, rows, sums, scratch);
  }

 private:
  const Isa& isa_;
  Plan plan_;
  size_t added_ = 0;
  ThresholdCatalog catalog_;
  LaneSetsBuilder sets_;
  LanesProgram<Key> program_;
};

}  // namespace

std::optional<Forecast> forecast_lanes(const Isa& isa, const Schema& schema,
                                       std::span<const TreeEntry> trees) {
  const auto suits = [](const TreeEntry& tree) { return tree.splits <= kMaxLaneSplits; };
  if (isa.rank_table == 0 || schema.slots.size() > isa.rank_table || trees.size() > 1 << 20 ||
      !std::ranges::all_of(trees, suits)) {
    return std::nullopt;
  }
  const Plan plan = plan_for(schema, trees);
  const size_t splits = plan.splits * kLanes;
  size_t codes = 0;
  size_t terms = 0;
  for (const TreeEntry& tree : trees) {
    codes += tree.set_codes;
    if (tree.leaf_kind == LeafKind::kLinear) terms += padded_terms(tree);
  }
  if (terms > UINT32_MAX) return std::nullopt;
  constexpr size_t kRulerBytesPerSplit = 24;
  return Forecast{splits * (3 + ThresholdCatalog::kBytesPerSplit + kRulerBytesPerSplit) +
                      LaneSetsBuilder::allowance(trees) + plan.values[0] * sizeof(float) +
                      plan.values[1] * sizeof(double) + 3 * terms * sizeof(Term) +
                      trees.size() * 2 * (sizeof(Plan::Seat) + sizeof(LaneRun)),
                  static_cast<double>(100 * splits + 20 * codes) * 1e-9,
                  cost_of(isa, plan, schema.slots.size(), codes > 0 ? 1 : 0)};
}

std::unique_ptr<Kernel> make_lanes(const Isa& isa, const Schema& schema,
                                   std::span<const TreeEntry> trees) {
  if (schema.keys == Precision::kFloat32) {
    return std::make_unique<LanesKernel<int32_t>>(isa, schema, trees);
  }
  return std::make_unique<LanesKernel<int64_t>>(isa, schema, trees);
}

}  // namespace deepwood
