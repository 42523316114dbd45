// What a reader of a repository's version goes through, without the writers.
#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "io/base/aligned_buffer.h"
#include "io/base/error.h"
#include "io/fetcher.h"
#include "io/memory_source.h"
#include "io/read_range.h"
#include "io/spliced_source.h"
#include "layout/format/checksum.h"
#include "layout/format/part.h"
#include "layout/write/cell_encoder.h"
#include "layout/write/dictionary.h"
#include "tests/support/random_model.h"

namespace deepwood {
namespace {

constexpr size_t kPage = kReadAlignment;

TEST(SplicedSource, ReadsAsTheFileThatItsSplicesMake) {
  std::mt19937_64 random(1);
  std::vector<Buffer> volumes(7, Buffer(16 * kPage));
  for (Buffer& volume : volumes) {
    std::ranges::generate(volume, [&] { return static_cast<std::byte>(random()); });
  }
  std::vector<Splice> splices;
  Buffer file;
  for (int i = 0; i < 700; ++i) {
    if (i % 5 == 0) file.resize(file.size() + kPage);
    const Splice& splice = splices.emplace_back(Splice{
        file.size(), (1 + random() % 2) * kPage, i % 2 * (random() % 7), random() % 14 * kPage});
    append(file, Bytes(volumes[splice.volume]).subspan(splice.position, splice.size));
  }
  const Buffer head(100, std::byte{7});
  std::ranges::copy(head, file.begin());
  file.resize(file.size() - 9);
  const auto open = [&](const std::vector<Splice>& listed) {
    return open_spliced_source("m", file.size(), head, listed, [&](uint64_t volume) {
      return open_memory_source(volumes[volume], "volume");
    });
  };
  const auto source = open(splices);
  EXPECT_EQ(read_range(*source, 0, file.size()), file);

  // So many at once that they outnumber a volume's queue.
  std::vector<Extent> wanted;
  for (uint32_t tag = 0; tag < 3000; ++tag) {
    wanted.push_back(
        {random() % (file.size() - 9000), static_cast<uint32_t>(random() % 9000), tag});
  }
  std::vector<Extent> extents = wanted;
  const AlignedBuffer staging(size_t{8} << 20, kPage);
  ReadCounters counters;
  size_t right = 0;
  Fetcher(*source, staging.span(), counters).fetch(extents, [&](uint32_t tag, Bytes bytes) {
    right += std::memcmp(&file[wanted[tag].offset], bytes.data(), bytes.size()) == 0 ? 1 : 0;
  });
  EXPECT_EQ(right, wanted.size());

  for (const auto field : {&Splice::offset, &Splice::size, &Splice::position}) {
    for (const uint64_t change : {uint64_t{1}, 99 * kPage, -kPage * 999}) {
      std::vector<Splice> malformed = splices;
      malformed[3].*field += change;
      EXPECT_THROW(open(malformed), Error);
    }
  }
}

// The cells of random trees, with every other leaf in a dictionary.
class Translation : public testing::TestWithParam<LeafKind> {
 protected:
  static constexpr uint32_t kSlots = 70000;
  static constexpr uint32_t kLeaves = 3000;

  void SetUp() override {
    schema_.slots.resize(kSlots);
    part_.slots.resize(model_.plain().schema.slots.size());
    part_.leaves.resize(kLeaves);
    part_.raw_columns.resize(model_.plain().schema.raw_columns.size());
    std::iota(part_.raw_columns.rbegin(), part_.raw_columns.rend(), 0);
    std::iota(part_.leaves.rbegin(), part_.leaves.rend(), 0);
    for (size_t i = 0; i < part_.slots.size(); ++i) part_.slots[i] = kSlots - 1 - 9000 * i;
  }

  // Their offsets are made up.
  std::vector<Buffer> cells_of(const Tree& tree, std::span<const uint16_t> places) const {
    const std::vector visits(tree.leaf_count(), 1 / static_cast<double>(tree.leaf_count()));
    CellEncoder encoder(tree, places, schema_.keys);
    std::vector<Buffer> cells;
    for (const CellPlan& plan : cut_into_cells(tree, places, visits, schema_.keys, 512)) {
      cells.push_back(encoder.encode(plan).bytes);
      encoder.placed(plan, make_ref(cells.back(), part_.origin + cells.size()));
    }
    return cells;
  }

  static std::vector<uint16_t> places_for(const Tree& tree) {
    std::vector places(tree.leaf_count(), Dictionary::kAbsent);
    for (size_t leaf = 0; leaf < places.size(); leaf += 2) places[leaf] = leaf % 100;
    return places;
  }

  static LeafTable dictionary_for(const Tree& tree) {
    const bool is_scalar = tree.role.leaf_kind == LeafKind::kScalar;
    return {is_scalar ? LeafFormat::kFloat64 : LeafFormat::kTerms, kLeaves, nullptr};
  }

  void expect_translated(const Cell& old, const Cell& now) const {
    const CellHeader& header = old.header();
    for (uint32_t i = 0; i < header.splits; ++i) {
      EXPECT_EQ(now.test(i),
                part_.slots[old.test(i) >> kSlotShift] << kSlotShift | old.test(i) % 4);
      EXPECT_EQ(now.threshold<int32_t>(i), old.threshold<int32_t>(i));
    }
    const uint32_t own = header.exits + header.leaves;
    for (uint32_t i = 0; i <= header.splits; ++i) {
      const uint32_t target = old.target(i);
      ASSERT_EQ(now.target(i), target < own ? target : own + part_.leaves[target - own]);
      if (target < header.exits) {
        EXPECT_EQ(now.exit(target).offset(),
                  old.exit(target).offset() - part_.origin + part_.offset);
      } else if (target < own && header.leaf_format == LeafFormat::kTerms) {
        const LeafTable none;
        const StoredTerms before = old.leaf(target, none).table.terms(target - header.exits);
        const StoredTerms after = now.leaf(target, none).table.terms(target - header.exits);
        for (size_t t = 0; t < before.size(); ++t) {
          const bool moves = t >= 2 && GetParam() == LeafKind::kLinear;
          EXPECT_EQ(after[t].index, moves ? part_.raw_columns[before[t].index] : before[t].index);
          EXPECT_EQ(after[t].value, before[t].value);
        }
      }
    }
  }

  const test::RandomModel model_{{.outputs = 3,
                                  .trees = 8,
                                  .leaves = 300,
                                  .leaf_kind = GetParam(),
                                  .numeric_columns = 4,
                                  .categorical_columns = 2}};
  Schema schema_;
  Part part_{.offset = 8192,
             .size = 1 << 20,
             .origin = uint64_t{1} << 33,
             .slots = {},
             .leaves = {},
             .raw_columns = {}};
};

TEST_P(Translation, RenumbersEveryFieldWithinItsGrowth) {
  for (const Tree& tree : model_.plain().trees) {
    for (const Buffer& cell : cells_of(tree, places_for(tree))) {
      const Cell old(cell);
      Buffer room(cell.size() + part_.growth() * (old.header().splits + 1));
      const Bytes translated = part_.translate(cell, schema_, dictionary_for(tree), room);
      Cell::validate(translated, schema_, dictionary_for(tree));
      expect_translated(old, Cell(translated));
    }
  }
}

TEST_P(Translation, GivesAValidCellOrAnError) {
  std::mt19937_64 random(2);
  size_t refused = 0;
  for (const Tree& tree : model_.plain().trees) {
    const std::vector<Buffer> cells = cells_of(tree, places_for(tree));
    for (int attempt = 0; attempt < 300; ++attempt) {
      Buffer cell = cells[random() % cells.size()];
      cell[random() % (attempt % 2 == 0 ? cell.size() : sizeof(CellHeader))] ^=
          static_cast<std::byte>(1 << random() % 8);
      Buffer room(cell.size() + random() % 1000);
      Bytes translated;
      try {
        translated = part_.translate(cell, schema_, dictionary_for(tree), room);
      } catch (const Error& error) {
        EXPECT_EQ(error.kind(), ErrorKind::kDamaged);
        ++refused;
        continue;
      }
      EXPECT_NO_THROW(Cell::validate(translated, schema_, dictionary_for(tree)));
    }
  }
  EXPECT_GT(refused, 100);
}

INSTANTIATE_TEST_SUITE_P(Leaves, Translation,
                         testing::Values(LeafKind::kScalar, LeafKind::kVector, LeafKind::kLinear));

}  // namespace
}  // namespace deepwood
