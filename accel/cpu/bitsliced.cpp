#include "accel/cpu/bitsliced.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "accel/cpu/isa.h"
#include "accel/cpu/leaf_vectors.h"
#include "accel/cpu/linear_leaves.h"
#include "accel/cpu/row_set_catalog.h"
#include "accel/cpu/sliced_costs.h"
#include "accel/leaves.h"
#include "io/base/aligned_buffer.h"
#include "layout/format/bytes.h"

namespace deepwood {
namespace {

constexpr size_t kSweptSets = 520;  // the boundaries of trees that take their steps in turn

void put_entry(Bytes value, size_t piece, size_t entry, size_t entries, std::byte* table) {
  for (size_t b = 0; b < value.size(); b += piece) {
    std::copy_n(&value[b], piece, table + b * entries + entry * piece);
  }
}

template <class Key>
class BitslicedKernel final : public Kernel {
 public:
  BitslicedKernel(const Isa& isa, const Schema& schema, std::span<const TreeEntry> trees)
      : isa_(isa), schema_(schema), destinations_(schema) {
    program_.raw_count = schema.raw_columns.size();
    size_t splits = 0;
    for (const TreeEntry& tree : trees) splits += tree.symmetric != 0 ? tree.depth : tree.splits;
    catalog_.reserve(std::min(splits, kMaxTests));
    pending_.reserve(trees.size());
  }

  void add(const Tree& tree) override {
    const std::vector<LeafRange> ranges = leaf_ranges(tree);
    const size_t depth = std::ranges::max(ranges, {}, &LeafRange::depth).depth;
    const auto shape = sliced_shape(tree.leaf_count() - 1, depth, is_symmetric(tree));
    if (!shape) {
      unsuitable_ = true;
      return;
    }
    const Destination to = destinations_.of(tree.role);
    pending_.push_back({{shape->form, shape->bits, static_cast<uint32_t>(shape->tests), 0, 0,
                         static_cast<uint32_t>(program_.tests.size()), 0, tree.role.weight},
                        to,
                        std::vector<double>(shape->entries() * to.width),
                        {}});
    program_.tests.resize(program_.tests.size() + shape->tests);
    if (shape->form == TreeForm::kIrregular) {
      add_irregular(tree, ranges);
    } else {
      add_by_level(tree, 0, 0, 0, 0);
    }
    const bool is_dense = to.leaf_kind == LeafKind::kLinear && add_dense(tree);
    cycles_ += shape->cycles + (is_dense ? 200.0 * (2 + program_.dense_trees.back().inputs)
                                         : look_up_cycles(isa_, to, shape->entries()));
  }

  bool finish() override {
    if (unsuitable_) return false;
    cycles_ += catalog_.finish(isa_, program_);
    const std::vector<uint32_t> order =
        order_by_destination(pending_.size(), [&](size_t t) { return pending_[t].to; });
    lay_out_tests(order);
    form_groups(order);
    program_.tests.shrink_to_fit();
    program_.boundaries.shrink_to_fit();
    if (!program_.dense_trees.empty())
      program_.dense_tables.resize(program_.dense_tables.size() + 64);
    program_.dense_tables.shrink_to_fit();

    const size_t set_bytes = (program_.row_sets + program_.work_sets) * kRowSetBytes;
    needs_.chunk_rows = tile_rows_for(schema_);
    needs_.whole_tiles = true;
    needs_.scratch =
        kNumberBytes + set_bytes +
        (program_.dense_trees.empty() ? 0 : program_.raw_count * kTileRows * sizeof(double));
    // Row sets that outgrow the second-level cache come from the third.
    const size_t misses =
        set_bytes > size_t{1} << 19 ? program_.tests.size() + program_.row_sets : 0;
    needs_.cost = sliced_cost(isa_, schema_, cycles_ + 4 * static_cast<double>(misses));
    needs_.memory = tables_.size() + memory_of(program_.tests) + memory_of(program_.boundaries) +
                    memory_of(program_.half_spaces) + memory_of(program_.trees) +
                    memory_of(program_.groups) + memory_of(program_.terms) +
                    memory_of(program_.search_trees) + memory_of(program_.dense_trees) +
                    memory_of(program_.dense_inputs) + memory_of(program_.dense_tables);
    for (const SlotRuler<Key>& slot : program_.rulers) needs_.memory += slot.ruler.memory_size();
    for (const CategorySlot& slot : program_.categories) {
      needs_.memory += memory_of(slot.codes) + memory_of(slot.classes) + memory_of(slot.unions) +
                       memory_of(slot.members);
    }
    return true;
  }

  void accumulate(const KeyBlock& keys, size_t rows, const Sums& sums,
                  std::byte* scratch) const override {
    isa_.routines<Key>().bitsliced(program_, keys, rows, sums, scratch);
  }

 private:
  struct Pending {
    SlicedTree tree;
    Destination to;
    std::vector<double> table;     // sum by sum
    std::vector<LeafRange> steps;  // of an irregular tree, in the order of its tests

    size_t entries() const { return size_t{1} << tree.bits; }
  };

  void put_leaf(const Tree& tree, uint32_t leaf, size_t number) {
    Pending& pending = pending_.back();
    if (pending.to.leaf_kind != LeafKind::kLinear) {
      spread_leaf(tree, leaf, pending.to.precision, &pending.table[number], pending.entries());
      return;
    }
    pending.table[number] = std::bit_cast<double>(append_linear(tree, leaf, program_.terms));
  }

  // Gives the latest tree its dense form too, if it can have one.
  bool add_dense(const Tree& tree) {
    Pending& pending = pending_.back();
    const size_t entries = std::max(pending.entries(), kLeastEntries);
    if (!may_be_dense(isa_, pending.to, entries, tree.leaf_count())) return false;
    const std::optional<std::vector<uint32_t>> inputs = dense_inputs(tree, schema_);
    if (!inputs) return false;
    std::vector<std::byte>& tables = program_.dense_tables;
    const size_t first_byte = tables.size();
    pending.tree.dense = program_.dense_trees.size();
    program_.dense_trees.push_back({first_byte, static_cast<uint32_t>(program_.dense_inputs.size()),
                                    static_cast<uint32_t>(inputs->size())});
    program_.dense_inputs.insert(program_.dense_inputs.end(), inputs->begin(), inputs->end());
    tables.resize(first_byte + (inputs->size() + 2) * entries * sizeof(double));
    for (size_t e = 0; e < pending.entries(); ++e) {
      const auto leaf = std::bit_cast<TermRun>(pending.table[e]);
      const Term* terms = program_.terms.data() + leaf.first;
      for (size_t i = 0; leaf.count > 0 && i < terms[0].index; ++i) {
        const size_t table =
            i == 0   ? inputs->size() + 1
            : i == 1 ? 0
                     : 1 + (std::ranges::find(*inputs, terms[i].index) - inputs->begin());
        put_entry(bytes_of(terms[i].value), piece_size(entries, isa_.word_table), e, entries,
                  &tables[first_byte + table * entries * sizeof(double)]);
      }
    }
    return true;
  }

  // Bit d of the leaf number is the turn at depth d. Below a leaf, tests stay the empty set.
  void add_by_level(const Tree& tree, uint32_t at, uint32_t depth, uint32_t place,
                    uint32_t number) {
    const Node& node = tree.nodes[at];
    if (node.is_leaf()) return put_leaf(tree, node.leaf(), number);
    const SlicedTree& sliced = pending_.back().tree;
    if (sliced.form == TreeForm::kComplete) {
      catalog_.add(tree, node, sliced.first_test + (1 << depth) - 1 + place);
    } else if (place == 0) {
      catalog_.add(tree, node, sliced.first_test + depth);
    }
    add_by_level(tree, node.left, depth + 1, 2 * place, number);
    add_by_level(tree, node.left + 1, depth + 1, 2 * place + 1, number | 1 << depth);
  }

  void add_irregular(const Tree& tree, const std::vector<LeafRange>& ranges) {
    Pending& pending = pending_.back();
    pending.steps.reserve(pending.tree.splits);
    for (size_t i = 0; i < ranges.size(); ++i) {
      const Node& node = tree.nodes[i];
      if (node.is_leaf()) {
        put_leaf(tree, node.leaf(), node.leaf() ^ node.leaf() >> 1);
      } else {
        catalog_.add(tree, node, pending.tree.first_test + pending.steps.size());
        pending.steps.push_back(ranges[i]);
      }
    }
  }

  // Puts the tests in the order in which they run. Irregular trees go level by level, several at a
  // time, so that a step seldom waits for one just before it.
  void lay_out_tests(std::span<const uint32_t> order) {
    struct Step {
      uint32_t depth;
      uint32_t test;
      Boundary boundary;
    };
    const std::vector<uint32_t> tests = std::exchange(program_.tests, {});
    std::vector<Step> steps;
    SlicedTree* leader = nullptr;
    size_t sets = 2;
    const auto end_sweep = [&] {
      if (leader == nullptr) return;
      std::ranges::stable_sort(steps, {}, &Step::depth);
      leader->steps = steps.size();
      leader->first_test = program_.tests.size();
      leader->first_boundary = program_.boundaries.size();
      for (const Step& step : steps) {
        program_.tests.push_back(step.test);
        program_.boundaries.push_back(step.boundary);
      }
      program_.work_sets = std::max(program_.work_sets, std::exchange(sets, 2));
      steps.clear();
      leader = nullptr;
    };
    for (const uint32_t t : order) {
      SlicedTree& tree = pending_[t].tree;
      const uint32_t* test = tests.data() + std::exchange(tree.first_test, 0);
      if (tree.form != TreeForm::kIrregular) {
        tree.first_test = program_.tests.size();
        program_.tests.insert(program_.tests.end(), test, test + tree.splits);
        continue;
      }
      if (sets + tree.splits > kSweptSets) end_sweep();
      if (leader == nullptr) leader = &tree;
      tree.first_set = std::exchange(sets, sets + (tree.splits | 7) + 1);
      const auto offset = [&](uint32_t k) {
        const size_t set = k == 0 ? 0 : k > tree.splits ? 1 : tree.first_set + k;
        return static_cast<uint16_t>(set * kRowSetBytes / 8);
      };
      for (const LeafRange& split : pending_[t].steps) {
        steps.push_back(
            {split.depth, *test++, {offset(split.first), offset(split.end), offset(split.middle)}});
      }
    }
    end_sweep();
    program_.tests.resize(program_.tests.size() + kTestsAhead);
  }

  static size_t entry_size(const Destination& to) {
    return to.precision == Precision::kFloat32 && to.leaf_kind != LeafKind::kLinear ? 4 : 8;
  }

  void form_groups(std::span<const uint32_t> order) {
    std::vector<SlicedGroup>& groups = program_.groups;
    for (const uint32_t t : order) {
      const Pending& pending = pending_[t];
      const size_t entries = std::max(pending.entries(), kLeastEntries);
      if (groups.empty() || groups.back().trees == kGroupTrees || groups.back().to != pending.to ||
          entries > 2 * groups.back().entries || 4 * entries < groups.back().entries) {
        groups.push_back({pending.to, 0, 0, false, 0});
      }
      ++groups.back().trees;
      groups.back().entries = std::max<size_t>(groups.back().entries, entries);
      program_.trees.push_back(pending.tree);
    }
    size_t bytes = 0;
    for (SlicedGroup& group : groups) {
      group.permutes = permutes(isa_, group.to, group.entries);
      group.first_byte = bytes;
      bytes += (group.permutes ? group.to.width : padded_width(group.to)) * group.trees *
               group.entries * entry_size(group.to);
    }
    tables_ = AlignedBuffer(bytes + 64);  // a permute may load a whole register past a small table
    std::ranges::fill(tables_.span(), std::byte{0});
    program_.tables = tables_.data();
    const uint32_t* next = order.data();
    for (const SlicedGroup& group : groups) {
      for (size_t t = 0; t < group.trees; ++t) fill_tables(group, t, pending_[*next++]);
    }
    pending_ = std::vector<Pending>();
  }

  void fill_tables(const SlicedGroup& group, size_t tree, const Pending& pending) {
    const size_t size = entry_size(group.to);
    const size_t piece = group.permutes ? piece_size(group.entries, isa_.word_table) : size;
    for (size_t k = 0; k < group.to.width; ++k) {
      const bool side_by_side = !group.permutes && lies_side_by_side(group.to);
      const size_t stride = side_by_side ? padded_width(group.to) : 1;
      const size_t first = side_by_side ? tree * group.entries * stride + k
                                        : (k * group.trees + tree) * group.entries;
      std::byte* table = tables_.data() + group.first_byte + first * size;
      for (size_t e = 0; e < pending.entries(); ++e) {
        const double& value = pending.table[k * pending.entries() + e];
        const auto narrow = static_cast<float>(value);
        put_entry(size == 4 ? bytes_of(narrow) : bytes_of(value), piece, e * stride, group.entries,
                  table);
      }
    }
  }

  const Isa& isa_;
  const Schema& schema_;
  Destinations destinations_;
  RowSetCatalog catalog_;
  std::vector<Pending> pending_;
  double cycles_ = 0;
  bool unsuitable_ = false;
  AlignedBuffer tables_;
  BitslicedProgram<Key> program_;
};

}  // namespace

std::unique_ptr<Kernel> make_bitsliced(const Isa& isa, const Schema& schema,
                                       std::span<const TreeEntry> trees) {
  if (schema.keys == Precision::kFloat32) {
    return std::make_unique<BitslicedKernel<int32_t>>(isa, schema, trees);
  }
  return std::make_unique<BitslicedKernel<int64_t>>(isa, schema, trees);
}

}  // namespace deepwood
