#include "src/query/range_walk.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace deepwood {
namespace {

using Limits = Boxes::Interval<double>;

constexpr double kFar = std::numeric_limits<double>::infinity();
constexpr uint32_t kNoVisit = UINT32_MAX;
// Enough to keep a device busy, and few enough that what they find can spare later reads.
constexpr size_t kReadsAtOnce = 256;

template <class Function>
[[gnu::always_inline]] inline void each_bit(uint64_t bits, const Function& function) {
  for (; bits != 0; bits &= bits - 1) function(std::countr_zero(bits));
}

void include(Limits& limits, Limits value) {
  limits = {std::min(limits.low, value.low), std::max(limits.high, value.high)};
}

size_t widest(const WoodFile& file) { return std::max<size_t>(file.totals().widest_tree, 1); }

}  // namespace

size_t RangeWalk::memory_size(const WoodFile& file, const Size& size) {
  const size_t per_visit = sizeof(Visit) + sizeof(uint32_t) + (size.rows + 63) / 64 * 8;
  const size_t splits = std::min<size_t>(file.totals().largest_unit / 2, kMaxCellSplits);
  const size_t visits = size.trees * size.cells_per_tree;
  return size.staging + UnitReader::overhead(file, false) + visits * per_visit +
         (size.trees * size.rows + 1) * widest(file) * sizeof(Limits) +
         std::min(visits, kReadsAtOnce) * 2 * sizeof(Extent) + splits * (sizeof(Branch) + 4);
}

RangeWalk::RangeWalk(const CellStore& store, const Size& size)
    : store_(store),
      dictionary_(store.file.tables().dictionary),
      narrow_keys_(store.file.schema().keys == Precision::kFloat32),
      stride_(size.rows * widest(store.file)),
      most_visits_(size.trees * size.cells_per_tree),
      units_(store.file, size.staging),
      results_(size.trees * stride_) {
  visits_.reserve(most_visits_);
  pending_.reserve(most_visits_);
  row_sets_.reserve(most_visits_ * ((size.rows + 63) / 64));
}

void RangeWalk::run(std::span<const TreeEntry> trees, const Boxes& boxes, size_t rows) {
  trees_ = trees;
  boxes_ = &boxes;
  words_ = (rows + 63) / 64;
  visits_.clear();
  row_sets_.clear();
  pending_.clear();
  for (uint32_t t = 0; t < trees.size(); ++t) {
    std::fill_n(&results_[t * stride_], rows * trees[t].width, Limits{kFar, -kFar});
    uint64_t* all = rows_of(add_visit(trees[t].root, t));
    std::fill_n(all, words_, ~uint64_t{0});
    all[words_ - 1] >>= 64 * words_ - rows;
  }
  BlockCache& cache = store_.context.cache;
  const auto key_of = [&](uint32_t visit) {
    return BlockCache::Key{store_.owner, visits_[visit].ref.offset() << 1};
  };
  uint64_t hits = 0;
  while (!pending_.empty()) {
    for (size_t wanted = 0; !pending_.empty() && wanted < kReadsAtOnce;) {
      const uint32_t visit = pending_.back();
      pending_.pop_back();
      if (visit >= trees.size() && !drop_settled_rows(visit)) continue;
      if (const BlockCache::Pin pin = cache.find(key_of(visit))) {
        ++hits;
        walk(visit, Cell(*pin));
      } else {
        units_.want(visits_[visit].ref, visit);
        ++wanted;
      }
    }
    units_.fetch([&](uint32_t visit, Bytes stored) {
      const Bytes unit = units_.open_cell(visits_[visit].ref, stored);
      const Cell cell(unit);
      using enum BlockCache::Priority;
      cache.insert(key_of(visit), unit, cell.header().exits > 0 ? kHigh : kNormal);
      walk(visit, cell);
    });
  }
  store_.cache_hits.fetch_add(hits, std::memory_order_relaxed);
}

uint32_t RangeWalk::add_visit(const Ref& ref, uint32_t tree) {
  if (visits_.size() == most_visits_) fail(ErrorKind::kDamaged, "a tree's cells form a cycle");
  pending_.push_back(visits_.size());
  visits_.push_back({ref, tree});
  row_sets_.resize(row_sets_.size() + words_);
  return pending_.back();
}

// A row that has met the tree's least and greatest leaf needs no more of it. Returns whether any
// row is left.
bool RangeWalk::drop_settled_rows(uint32_t visit) {
  const TreeEntry& tree = trees_[visits_[visit].tree];
  const Limits* found = results(visits_[visit].tree);
  const auto is_settled = [&](Limits limits) {
    return limits.low <= tree.least && limits.high >= tree.greatest;
  };
  uint64_t any = 0;
  for (size_t word = 0; word < words_; ++word) {
    uint64_t& rows = rows_of(visit)[word];
    each_bit(rows, [&](int bit) {
      const std::span row(found + (64 * word + bit) * tree.width, tree.width);
      if (std::ranges::all_of(row, is_settled)) rows ^= uint64_t{1} << bit;
    });
    any |= rows;
  }
  return any != 0;
}

void RangeWalk::walk(uint32_t visit, const Cell& cell) {
  const uint32_t tree = visits_[visit].tree;
  cell.require_leaves(trees_[tree].leaf_kind);
  exit_visits_.assign(cell.header().exits, kNoVisit);
  for (size_t word = 0; word < words_; ++word) {
    branches_.assign(rows_of(visit)[word] != 0 ? 1 : 0, {0, rows_of(visit)[word]});
    while (!branches_.empty()) {
      auto [node, rows] = branches_.back();
      branches_.pop_back();
      while (cell.is_split(node)) {
        const uint32_t split = cell.splits_before(node);
        const auto [left, right] = divide(cell, split, word, rows);
        if (left != 0 && right != 0) branches_.push_back({2 * split + 2, right});
        node = 2 * split + (left != 0 ? 1 : 2);
        rows = left != 0 ? left : right;
      }
      const uint32_t target = cell.target(cell.terminal(node));
      if (target >= cell.header().exits) {
        meet_leaf(cell.leaf(target, dictionary_), tree, word, rows);
        continue;
      }
      uint32_t& next = exit_visits_[target];
      if (next == kNoVisit) next = add_visit(cell.exit(target), tree);
      rows_of(next)[word] |= rows;
    }
  }
}

// The rows that may go left, and those that may go right.
std::pair<uint64_t, uint64_t> RangeWalk::divide(const Cell& cell, uint32_t split, size_t word,
                                                uint64_t rows) const {
  const uint32_t test = cell.test(split);
  const size_t slot = test >> kSlotShift;
  const int64_t threshold =
      narrow_keys_ ? cell.threshold<int32_t>(split) : cell.threshold<int64_t>(split);
  const Boxes::Interval<int64_t>* keys = &boxes_->keys[slot * boxes_->capacity + 64 * word];
  uint64_t left = 0;
  uint64_t right = 0;
  ((test & kMissingLeft) != 0 ? left : right) =
      rows & boxes_->missing_keys[slot * boxes_->words + word];
  if ((test & kSetTest) == 0) {
    each_bit(rows, [&](int bit) {
      left |= uint64_t{keys[bit].low <= threshold} << bit;
      right |= uint64_t{keys[bit].high > threshold} << bit;
    });
    return {left, right};
  }
  const std::byte* set = cell.sets() + threshold * sizeof(uint32_t);
  each_bit(rows, [&](int bit) {
    const auto [low, high] = keys[bit];
    const bool member = low == high && set_contains(set, low);
    left |= uint64_t{low <= high && !member} << bit;
    right |= uint64_t{low < high || member} << bit;
  });
  return {left, right};
}

void RangeWalk::meet_leaf(const Cell::Leaf& leaf, uint32_t tree, size_t word, uint64_t rows) {
  const TreeEntry& entry = trees_[tree];
  Limits* found = &results_[tree * stride_ + 64 * word * entry.width];
  if (entry.leaf_kind == LeafKind::kScalar) {
    const double value = leaf.table.value(leaf.index);
    return each_bit(rows, [&](int bit) { include(found[bit], {value, value}); });
  }
  const StoredTerms terms = leaf.table.terms(leaf.index);
  require_terms(terms, entry, store_.file.schema());
  if (entry.leaf_kind == LeafKind::kLinear) {
    return each_bit(rows,
                    [&](int bit) { include(found[bit], linear_limits(terms, 64 * word + bit)); });
  }
  leaf_values_.assign(entry.width, 0);
  for (size_t i = 0; i < terms.size(); ++i) leaf_values_[terms[i].index] = terms[i].value;
  each_bit(rows, [&](int bit) {
    Limits* row = found + bit * entry.width;
    for (const double value : leaf_values_) include(*row++, {value, value});
  });
}

// The same operations as linear_value, each of which is monotone.
Limits RangeWalk::linear_limits(const StoredTerms& terms, size_t row) const {
  const Limits when_missing = {terms[0].value, terms[0].value};
  Limits sum = {terms[1].value, terms[1].value};
  bool missing = false;
  for (size_t i = 2; i < terms.size(); ++i) {
    const Term term = terms[i];
    const Limits raw = boxes_->raw[term.index * boxes_->capacity + row];
    if (raw.low > raw.high) return when_missing;
    missing |= (boxes_->missing_raw[term.index * boxes_->words + row / 64] >> row % 64 & 1) != 0;
    sum.low += term.value * (term.value < 0 ? raw.high : raw.low);
    sum.high += term.value * (term.value < 0 ? raw.low : raw.high);
  }
  if (std::isnan(sum.low) || std::isnan(sum.high)) sum = {-kFar, kFar};
  if (missing) include(sum, when_missing);
  return sum;
}

}  // namespace deepwood
