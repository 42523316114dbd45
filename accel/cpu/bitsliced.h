#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

#include "accel/cpu/threshold_catalog.h"
#include "accel/kernel.h"

// The kernel for batches on shallow trees. For a tile of 512 rows, each distinct test in the model
// becomes the set of rows that go right, a bit a row. Bitwise operations on those sets give the
// bits of every row's leaf number, and byte permutes or loads then look up the leaves.
namespace deepwood {

inline constexpr size_t kTileRows = 512;
inline constexpr size_t kRowSetBytes = kTileRows / 8;  // bit j of byte b is row 64 * j + b
inline constexpr size_t kTestsAhead = 16;  // that are prefetched, and that pad the tests
inline constexpr size_t kGroupTrees = 16;
inline constexpr size_t kMaxCompleteDepth = 8;
inline constexpr size_t kMaxIrregularLeaves = 4096;
inline constexpr size_t kMaxSymmetricDepth = 16;

// The rows whose rank is above a mark. With the mark as two nibbles, those are the rows whose high
// nibble is above the mark's, and those where it is at least that and the low nibble is above.
// Both fields are offsets in the tables of such sets.
struct HalfSpace {
  uint16_t high;
  uint16_t low;
};

// A search tree has the high words of a ruler's marks, with level l from entry 2^l on. It is padded
// with the greatest word.
inline constexpr size_t kLeastSearchLevels = 3;

[[gnu::always_inline]] constexpr bool is_searched(size_t marks, size_t most) {
  return marks >> (kLeastSearchLevels - 1) != 0 && marks <= most;
}

template <class Key>
[[gnu::always_inline]] inline int32_t high_word(Key key) {
  return static_cast<int32_t>(key >> (8 * sizeof(Key) - 32));
}

// The sets of one slot of categories. Each is a union of classes of rows: 0 for the categories in
// no set, 1 for missing, then one for each of `codes`. They come in one of two forms.
struct CategorySlot {
  uint32_t slot = 0;
  std::vector<uint32_t> codes;    // ascending
  std::vector<uint32_t> classes;  // by code, if codes are small enough; the last is 0
  // Each: twice a count, plus 1 if the set is the classes not listed; then that many classes.
  std::vector<uint32_t> unions;
  // For every eight sets, a byte for each class, with a bit for each set. A permute reads them.
  std::vector<uint8_t> members;

  size_t class_count() const { return codes.size() + 2; }
  size_t table_size() const { return std::max<size_t>(std::bit_ceil(class_count()), 64); }
};

enum class TreeForm : uint8_t {
  kSymmetric,  // a test a level, which is a bit of the leaf number as it stands
  kComplete,   // tests level by level; each level's bit is selected by the bits before it
  kIrregular,  // Boundary steps; the leaf number is in Gray code
};

// With leaves numbered from left to right, boundary k is the set of rows whose leaf is k or later.
// A split's follows from those at the two ends of its subtree. Fields are in units of 8 bytes,
// among the work sets, of which the first has all rows and the second none.
struct Boundary {
  uint16_t first;
  uint16_t end;
  uint32_t middle;
};

// A linear tree as tables for permutes: of its constants, of each input's coefficients, and of its
// values for missing input.
struct DenseLinearTree {
  size_t first_byte;
  uint32_t first_input;
  uint32_t inputs;
};
inline constexpr uint32_t kNotDense = UINT32_MAX;

struct SlicedTree {
  TreeForm form;
  uint32_t bits;  // of the leaf number
  uint32_t splits;
  // A step must wait for its parent's, so a few small irregular trees take theirs in turn. The
  // first of them has all the steps.
  uint32_t steps;
  uint32_t first_set;  // where its boundary 0 would be
  uint32_t first_test;
  uint32_t first_boundary;
  double weight;               // for linear leaves; the others include it
  uint32_t dense = kNotDense;  // its place among the DenseLinearTrees
};

// How many bytes of each value a permute looks up.
constexpr size_t piece_size(size_t entries, size_t word_table) {
  return entries <= word_table ? 4 : 1;
}

// Trees that add to the same place. Their tables lie sum by sum, and then tree by tree, unless
// loads read leaves that lie side by side. The entry of a linear leaf is a TermRun.
struct SlicedGroup {
  Destination to;
  uint32_t trees;
  uint32_t entries;  // in each table
  bool permutes;     // a table then has all its entries' first pieces, then all their second...
  size_t first_byte;
};

template <class Key>
struct BitslicedProgram {
  // A tile's row sets are an empty one, the half-spaces ruler by ruler, and the category sets.
  std::vector<SlotRuler<Key>> rulers;
  std::vector<uint32_t> ruler_ends;  // in `half_spaces`
  std::vector<int32_t> search_trees;
  std::vector<uint32_t> search_tree_starts;  // by ruler
  std::vector<HalfSpace> half_spaces;
  std::vector<CategorySlot> categories;
  size_t row_sets = 0;
  size_t work_sets = 2;  // for boundaries and classes

  std::vector<uint32_t> tests;  // byte offsets of row sets
  std::vector<Boundary> boundaries;
  std::vector<SlicedTree> trees;
  std::vector<SlicedGroup> groups;
  const std::byte* tables = nullptr;
  std::vector<Term> terms;
  std::vector<DenseLinearTree> dense_trees;
  std::vector<uint32_t> dense_inputs;
  std::vector<std::byte> dense_tables;
  size_t raw_count = 0;
};

// Before the work sets and the row sets, scratch has the low and high bytes of leaf numbers. After
// them it has the raw values, if there are dense linear trees.
inline constexpr size_t kNumberBytes = 2 * kGroupTrees * kTileRows;

std::optional<Forecast> forecast_bitsliced(const Isa&, const Schema&, std::span<const TreeEntry>);
std::unique_ptr<Kernel> make_bitsliced(const Isa&, const Schema&, std::span<const TreeEntry>);

}  // namespace deepwood
