#include "src/engine/descent.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "accel/cpu/walk.h"
#include "accel/leaves.h"
#include "io/base/error.h"
#include "layout/format/notes.h"

namespace deepwood {
namespace {

size_t result_width(const WoodFile& file, const Descent::Size& size) {
  return size.leaf_ids ? 1 : std::max<size_t>(file.totals().widest_tree, 1);
}

size_t scratch_size(const WoodFile& file) {
  return align_up(cell_scratch_size(file.totals().largest_unit), 64);
}

size_t array_size(const WoodFile& file, const Descent::Size& size) {
  return scratch_size(file) + size.rows * (size.trees * (8 * result_width(file, size) + 4) + 4 + 2);
}

size_t most_visits(const Descent::Size& size) {
  return size.trees * std::min(size.rows, size.cells_per_tree);
}

}  // namespace

size_t Descent::memory_size(const WoodFile& file, const Size& size) {
  const size_t counts = 4 * std::min<size_t>(file.totals().largest_unit, 2 * kMaxCellSplits);
  return size.staging + UnitReader::overhead(file, size.leaf_ids) + array_size(file, size) +
         counts + most_visits(size) * 2 * (sizeof(Visit) + sizeof(Extent));
}

Descent::Descent(const CellStore& store, const Size& size, bool keeps_leaves)
    : store_(store),
      dictionary_(store.file.tables().dictionary),
      leaf_ids_(size.leaf_ids),
      keeps_leaves_(keeps_leaves),
      result_width_(result_width(store.file, size)),
      units_(store.file, size.staging),
      arrays_(array_size(store.file, size)),
      scratch_(arrays_.data()),
      results_(reinterpret_cast<double*>(scratch_ + scratch_size(store.file))),
      order_(reinterpret_cast<uint32_t*>(results_ + size.rows * size.trees * result_width_)),
      spare_(order_ + size.rows * size.trees),
      terminals_(reinterpret_cast<uint16_t*>(spare_ + size.rows)) {
  visits_.reserve(most_visits(size));
  missing_.reserve(most_visits(size));
}

void Descent::run(std::span<const TreeEntry> trees, const KeyBlock& keys, size_t rows) {
  trees_ = trees;
  keys_ = keys;
  rows_ = rows;
  for (uint32_t t = trees.size(); t-- > 0;) {
    const auto begin = static_cast<uint32_t>(t * rows);
    visits_.push_back({trees[t].root, t, begin, static_cast<uint32_t>(begin + rows), 0, 0});
    std::iota(order_ + begin, order_ + begin + rows, 0);
  }
  finish_visits();
}

void Descent::run_from(std::span<const TreeEntry> trees, const KeyBlock& keys,
                       std::span<const Ref> cells) {
  trees_ = trees;
  keys_ = keys;
  rows_ = 1;
  std::fill_n(order_, trees.size(), 0);
  for (uint32_t t = trees.size(); t-- > 0;) visits_.push_back({cells[t], t, t, t + 1, 0, 0});
  finish_visits();
}

void Descent::resume(const TreeEntry& tree, const KeyBlock& keys, size_t rows,
                     std::span<const uint32_t> order, std::span<const Start> starts) {
  trees_ = {&tree, 1};
  keys_ = keys;
  rows_ = rows;
  std::ranges::copy(order, order_);
  uint32_t begin = 0;
  for (const Start& start : starts) {
    visits_.push_back({start.cell, 0, std::exchange(begin, start.end), start.end, 0, 0});
  }
  finish_visits();
}

void Descent::finish_visits() {
  uint64_t hits = 0;
  while (!visits_.empty()) {
    missing_.clear();
    while (!visits_.empty()) {
      const Visit visit = visits_.back();
      visits_.pop_back();
      if (const BlockCache::Pin pin = store_.context.cache.find(key_of(visit))) {
        ++hits;
        enter(visit, *pin);
      } else {
        units_.want(visit.ref, missing_.size());
        missing_.push_back(visit);
      }
    }
    units_.fetch([&](uint32_t i, Bytes stored) { enter(missing_[i], open(missing_[i], stored)); });
  }
  store_.cache_hits.fetch_add(hits, std::memory_order_relaxed);
}

// Cells and notes have keys apart, so that no file can pass one off as the other.
BlockCache::Key Descent::key_of(const Visit& visit) const {
  return {store_.owner, visit.ref.offset() << 1 | (visit.noted_leaves > 0 ? 1 : 0)};
}

// Checks a unit, and offers it to the cache: a cell as it is, and notes as an array of ids.
Bytes Descent::open(const Visit& visit, Bytes stored) {
  Bytes unit;
  bool is_canopy = false;
  if (visit.noted_leaves > 0) {
    counts_.resize(visit.noted_leaves);
    decode_notes(units_.open_notes(visit.ref, stored), counts_, {});
    unit = std::as_bytes(std::span(counts_));
  } else {
    unit = units_.open_cell(visit.ref, stored);
    is_canopy = Cell(unit).header().exits > 0;
  }
  if (is_canopy || keeps_leaves_) {
    store_.context.cache.insert(
        key_of(visit), unit,
        is_canopy ? BlockCache::Priority::kHigh : BlockCache::Priority::kNormal);
  }
  return unit;
}

void Descent::enter(const Visit& visit, Bytes unit) {
  if (visit.noted_leaves == 0) return walk(visit, Cell(unit));
  double* results = results_of(visit);
  for (const uint32_t row : rows_of(visit)) {
    const auto place = static_cast<size_t>(results[row]);
    if (place >= unit.size() / 4) fail(ErrorKind::kDamaged, "a leaf is missing from its notes");
    results[row] = load<uint32_t>(unit.data(), place);
  }
}

void Descent::walk(const Visit& visit, const Cell& cell) {
  const TreeEntry& tree = trees_[visit.tree];
  if (visit.level >= tree.levels) fail(ErrorKind::kDamaged, "a tree's cells form a cycle");
  cell.require_leaves(tree.leaf_kind);
  const auto walk_cell = store_.file.schema().keys == Precision::kFloat32
                             ? store_.isa.narrow.walk_cell
                             : store_.isa.wide.walk_cell;
  walk_cell(cell, keys_, rows_of(visit), terminals_, scratch_);
  if (leaf_ids_) {
    take_places(visit, cell);
  } else {
    take_values(visit, cell);
  }
  if (cell.header().exits > 0 || leaf_ids_) split_by_exit(visit, cell);
}

void Descent::take_values(const Visit& visit, const Cell& cell) {
  const TreeEntry& tree = trees_[visit.tree];
  const Schema& schema = store_.file.schema();
  const Precision precision = schema.forests[tree.forest].sum;
  const uint16_t* terminal = terminals_;
  double* results = results_of(visit);
  for (const size_t row : rows_of(visit)) {
    const uint32_t target = cell.target(*terminal++);
    if (target < cell.header().exits) continue;
    const Cell::Leaf leaf = cell.leaf(target, dictionary_);
    if (tree.leaf_kind == LeafKind::kScalar) {
      results[row] = weighted(leaf.table.value(leaf.index), tree.weight, precision);
      continue;
    }
    const StoredTerms terms = leaf.table.terms(leaf.index);
    require_terms(terms, tree, schema);
    if (tree.leaf_kind == LeafKind::kLinear) {
      const double value = linear_value(terms, keys_.raw + row * schema.raw_columns.size());
      results[row] = weighted(value, tree.weight, precision);
      continue;
    }
    double* values = results + row * tree.width;
    std::fill_n(values, tree.width, 0.0);
    for (size_t i = 0; i < terms.size(); ++i) {
      values[terms[i].index] = weighted(terms[i].value, tree.weight, precision);
    }
  }
}

// Leaves each row's place among the cell's leaves, from the left, which is the order of its notes.
void Descent::take_places(const Visit& visit, const Cell& cell) {
  auto* places = reinterpret_cast<uint16_t*>(scratch_);  // by terminal
  uint16_t leaves = 0;
  counts_.assign(1, 0);
  while (!counts_.empty()) {
    uint32_t node = counts_.back();
    counts_.pop_back();
    while (cell.is_split(node)) {
      node = 2 * cell.splits_before(node) + 1;
      counts_.push_back(node + 1);
    }
    const uint32_t terminal = cell.terminal(node);
    places[terminal] = leaves;
    if (cell.target(terminal) >= cell.header().exits) ++leaves;
  }
  const uint16_t* terminal = terminals_;
  for (const uint32_t row : rows_of(visit)) results_of(visit)[row] = places[*terminal++];
}

// A counting sort, with the rows that ended in the cell last.
void Descent::split_by_exit(const Visit& visit, const Cell& cell) {
  const CellHeader& header = cell.header();
  const std::span<uint32_t> rows = rows_of(visit);
  const auto follow = [&](uint32_t exit, uint32_t begin, uint32_t end) {
    if (exit < header.exits) {
      visits_.push_back({cell.exit(exit), visit.tree, begin, end, visit.level + 1, 0});
    } else if (leaf_ids_) {
      const uint32_t leaves = std::max(header.splits + 1 - header.exits, 1);
      visits_.push_back({header.notes, visit.tree, begin, end, visit.level, leaves});
    }
  };
  if (rows.size() == 1 || header.exits == 0) {
    return follow(cell.target(terminals_[0]), visit.begin, visit.end);
  }
  counts_.assign(header.exits + 1, 0);
  for (size_t i = 0; i < rows.size(); ++i) {
    terminals_[i] = std::min<uint32_t>(cell.target(terminals_[i]), header.exits);
    ++counts_[terminals_[i]];
  }
  uint32_t begin = 0;
  for (uint32_t exit = 0; exit <= header.exits; ++exit) {
    const uint32_t count = std::exchange(counts_[exit], begin);
    if (count > 0) follow(exit, visit.begin + begin, visit.begin + begin + count);
    begin += count;
  }
  for (size_t i = 0; i < rows.size(); ++i) spare_[counts_[terminals_[i]]++] = rows[i];
  std::copy_n(spare_, rows.size(), rows.begin());
}

}  // namespace deepwood
