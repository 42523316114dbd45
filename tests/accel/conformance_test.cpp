// Every kernel on every instruction set that this CPU runs, against the reference walk. It needs
// no file and no system library, so it also runs under an emulator.
#include <gtest/gtest.h>

#include <algorithm>

#include "accel/cpu/isa.h"
#include "accel/cpu/walk.h"
#include "accel/leaves.h"
#include "index/key.h"
#include "io/base/aligned_buffer.h"
#include "layout/write/cell_encoder.h"
#include "layout/write/dictionary.h"
#include "layout/write/tree_entry.h"
#include "tests/support/random_model.h"
#include "tests/support/recipes.h"

namespace deepwood::test {
namespace {

constexpr size_t kRows = 512;

class Conformance : public ::testing::TestWithParam<NamedRecipe> {
 protected:
  Conformance() {
    for (const Tree& tree : model_.plain().trees) {
      const std::vector visits(tree.leaf_count(), 1 / static_cast<double>(tree.leaf_count()));
      entries_.push_back(describe(tree, visits));
    }
    for (size_t r = 0; r < kRows; ++r) keyed_.push_back(model_.key(&rows_[r * model_.columns()]));
    for (const KeyedRow& row : keyed_) raw_.insert(raw_.end(), row.raw.begin(), row.raw.end());
  }

  KeyBlock lay_out(bool by_slot) {
    const size_t slots = std::max<size_t>(schema_.slots.size(), 1);
    keys_.assign(kRows * slots + kKeyPadding / sizeof(int64_t), 0);
    const KeyBlock block{keys_.data(), by_slot ? 1 : slots, by_slot ? kRows : 1, raw_.data()};
    with_real(schema_.keys, [&]<class Real>(Real) {
      using Key = KeyOf<Real>;
      for (size_t r = 0; r < kRows; ++r) {
        for (size_t s = 0; s < schema_.slots.size(); ++s) {
          const int64_t wide = keyed_[r].keys[s];
          const Key key = wide == kMissingKey<int64_t> ? kMissingKey<Key> : static_cast<Key>(wide);
          std::memcpy(static_cast<Key*>(block.keys) + r * block.row_stride + s * block.slot_stride,
                      &key, sizeof(key));
        }
      }
    });
    return block;
  }

  // Calls visit(sum, base, zero of its type) for each sum.
  void for_each_sum(const auto& visit) const {
    size_t sum = 0;
    for (const Forest& forest : schema_.forests) {
      for (const double base : forest.base) {
        with_real(forest.sum, [&](auto zero) { visit(sum++, base, zero); });
      }
    }
  }

  std::vector<double> score(const Kernel& kernel, size_t rows) {
    const size_t count = schema_.sum_count();
    const AlignedBuffer memory(count * kRows * sizeof(double));
    const AlignedBuffer scratch(kernel.needs().scratch);
    const Sums sums{memory.data(), kRows * sizeof(double)};
    for_each_sum([&]<class Real>(size_t sum, double base, Real) {
      std::fill_n(sums.column<Real>(sum), kRows, static_cast<Real>(base));
    });
    kernel.accumulate(lay_out(kernel.needs().whole_tiles), rows, sums, scratch.data());
    std::vector<double> found(rows * count);
    for_each_sum([&]<class Real>(size_t sum, double, Real) {
      for (size_t r = 0; r < rows; ++r) found[r * count + sum] = sums.column<Real>(sum)[r];
    });
    return found;
  }

  const RandomModel model_{GetParam().recipe};
  const Schema& schema_ = model_.plain().schema;
  const std::vector<double> rows_ = model_.make_rows(kRows);
  std::vector<TreeEntry> entries_;
  std::vector<KeyedRow> keyed_;
  std::vector<int64_t> keys_;
  std::vector<double> raw_;
};

TEST_P(Conformance, KernelsGiveTheReferenceBits) {
  const std::vector<double> expected = model_.margins(rows_);
  for (const Isa* isa : supported_isas()) {
    std::string ran;
    for (const KernelKind& kind : kernel_kinds()) {
      const auto forecast = kind.forecast(*isa, schema_, entries_);
      if (!forecast) continue;
      const std::unique_ptr<Kernel> kernel = kind.make(*isa, schema_, entries_);
      for (const Tree& tree : model_.plain().trees) kernel->add(tree);
      if (!kernel->finish()) continue;
      ran += kind.name[0];
      EXPECT_LE(kernel->needs().memory, forecast->memory) << kind.name;
      for (const size_t rows : {size_t{1}, size_t{37}, kRows}) {
        EXPECT_TRUE(
            same_bits(score(*kernel, rows), std::span(expected).first(rows * schema_.sum_count())))
            << kind.name << " on " << isa->name << ", " << rows << " rows";
      }
    }
    std::string promised = GetParam().kernels;
    if (isa->rank_table == 0) std::erase(promised, 'l');
    if (isa->fan_slots == 0) std::erase(promised, 'f');
    EXPECT_TRUE(std::ranges::includes(ran, promised)) << "only " << ran << " on " << isa->name;
    RecordProperty(std::string(isa->name), ran);
  }
}

TEST_P(Conformance, CellWalksReachTheReferenceLeaves) {
  if (entries_.empty() || entries_[0].splits > kMaxCellSplits)
    GTEST_SKIP() << "no tree is one cell";
  Tree tree = model_.plain().trees[0];
  tree.role.leaf_kind = LeafKind::kScalar;
  tree.values.clear();
  for (size_t leaf = 0; leaf < tree.leaf_count(); ++leaf)
    tree.values.push_back(static_cast<double>(leaf));
  const std::vector places(tree.leaf_count(), Dictionary::kAbsent);
  const std::vector<CellPlan> plans =
      cut_into_cells(tree, places, tree.covers, schema_.keys, kMaxUnitSize);
  ASSERT_EQ(plans.size(), 1);
  const Buffer bytes = CellEncoder(tree, places, schema_.keys).encode(plans[0]).bytes;
  const LeafTable no_dictionary;
  Cell::validate(bytes, schema_, no_dictionary);
  const Cell cell(bytes);

  const AlignedBuffer scratch(cell_scratch_size(bytes.size()));
  for (const Isa* isa : supported_isas()) {
    for (const size_t count : {size_t{2}, 2 * kRows + 5}) {
      std::vector<uint32_t> rows;
      for (size_t i = 0; i < count; ++i) rows.push_back(i * 7 % kRows);
      std::vector<uint16_t> terminals(count);
      (schema_.keys == Precision::kFloat32 ? isa->narrow.walk_cell : isa->wide.walk_cell)(
          cell, lay_out(false), rows, terminals.data(), scratch.data());
      for (size_t i = 0; i < count; ++i) {
        const Cell::Leaf leaf = cell.leaf(cell.target(terminals[i]), no_dictionary);
        ASSERT_EQ(leaf.table.value(leaf.index), find_leaf(tree, keyed_[rows[i]])) << isa->name;
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Recipes, Conformance, ::testing::ValuesIn(recipes()),
                         [](const auto& info) { return info.param.name; });

}  // namespace
}  // namespace deepwood::test
