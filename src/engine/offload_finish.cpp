#include "src/engine/offload_finish.h"

#include <algorithm>
#include <utility>

#include "accel/leaves.h"

namespace deepwood {

TerminalTable::TerminalTable(const Tree& tree, const HotTop& top, std::span<const CellRoot> roots,
                             Precision precision)
    : count(top.terminals.size()) {
  const LeafKind kind = tree.role.leaf_kind;
  std::vector<uint32_t> places(roots.size(), HotTop::kNoCell);
  for (const auto& [leaf, cell] : top.terminals) {
    const bool is_exit = cell != HotTop::kNoCell;
    if (is_exit && places[cell] == HotTop::kNoCell) {
      places[cell] = cells.size();
      cells.push_back(roots[cell].ref);
    }
    if (kind == LeafKind::kScalar) {
      leaves.values.push_back(weighted(tree.values[leaf], tree.role.weight, precision));
      continue;
    }
    for (Term term : is_exit ? std::span<const Term>() : tree.terms_of(leaf)) {
      if (kind == LeafKind::kVector) term.value = weighted(term.value, tree.role.weight, precision);
      leaves.terms.push_back(term);
    }
    leaves.term_ends.push_back(leaves.terms.size());
  }
  leaves.values.shrink_to_fit();
  leaves.terms.shrink_to_fit();
  leaves.term_ends.shrink_to_fit();
  cells.shrink_to_fit();
  if (cells.empty()) return;
  exits.reserve(count);
  for (const HotTop::Terminal& terminal : top.terminals) {
    exits.push_back(terminal.cell == HotTop::kNoCell ? cells.size() : places[terminal.cell]);
  }
}

size_t TerminalTable::memory_size(const Schema& schema, const TreeEntry& tree, size_t splits) {
  const size_t terms_each = std::max<size_t>(tree.width, schema.raw_columns.size() + 2);
  return sizeof(TerminalTable) + (splits + 1) * (sizeof(double) + sizeof(uint32_t)) +
         std::min<size_t>(splits + 1, tree.cells) * sizeof(Ref) +
         std::min<size_t>(tree.terms, (splits + 1) * terms_each) * sizeof(Term);
}

Descent::Size Finisher::descent_size(const CellStore& store, size_t rows) {
  Descent::Size size;
  size.rows = rows;
  for (const TreeEntry& tree : store.file.tables().trees) {
    size.cells_per_tree = std::max<size_t>(size.cells_per_tree, tree.cells);
  }
  size.staging = UnitReader::least_staging(store.file) * std::clamp<size_t>(rows / 64, 1, 64);
  return size;
}

size_t Finisher::memory_size(const CellStore& store, size_t rows, bool has_exits) {
  if (!has_exits) return rows * sizeof(uint32_t);
  const Descent::Size size = descent_size(store, rows);
  return 2 * rows * sizeof(uint32_t) + Descent::memory_size(store.file, size) +
         2 * (size.cells_per_tree + 1) * (sizeof(uint32_t) + sizeof(Descent::Start));
}

Finisher::Finisher(const CellStore& store, std::span<const TerminalTable> tables, size_t rows)
    : store_(store), tables_(tables), destinations_(store.file.schema()), terminals_(rows) {
  if (std::ranges::all_of(tables, [](const TerminalTable& table) { return table.cells.empty(); })) {
    return;
  }
  order_.resize(rows);
  // Large chunks sweep the file, and would only churn a cache that cannot hold it.
  const bool fits = 2 * store.file.totals().cell_bytes <= store.context.budget.limit();
  descent_.emplace(store, descent_size(store, rows), fits);
}

void Finisher::add_trees(const Batch& batch,
                         const std::function<void(size_t, std::span<uint32_t>)>& terminals) {
  const std::span<const TreeEntry> trees = store_.file.tables().trees;
  for (size_t t = 0; t < trees.size(); ++t) {
    terminals(t, std::span(terminals_).first(batch.rows));
    if (!tables_[t].cells.empty()) add_exits(tables_[t], trees[t], batch);
    with_real(destinations_.of(trees[t].role()).precision,
              [&]<class Real>(Real) { add_leaves<Real>(tables_[t], trees[t], batch); });
  }
}

void Finisher::add_exits(const TerminalTable& table, const TreeEntry& tree, const Batch& batch) {
  counts_.assign(table.cells.size() + 1, 0);
  for (size_t row = 0; row < batch.rows; ++row) ++counts_[table.exits[terminals_[row]]];
  starts_.clear();
  exit_rows_ = batch.rows - counts_.back();
  uint32_t end = 0;
  for (size_t cell = 0; cell < counts_.size(); ++cell) {
    const uint32_t count = std::exchange(counts_[cell], end);
    end += count;
    if (count > 0 && cell < table.cells.size()) starts_.push_back({table.cells[cell], end});
  }
  for (size_t row = 0; row < batch.rows; ++row) {
    order_[counts_[table.exits[terminals_[row]]]++] = row;
  }
  const std::span<const uint32_t> rows = std::span(order_).first(exit_rows_);
  descent_->resume(tree, batch.keys, batch.rows, rows, starts_);

  const Destination to = destinations_.of(tree.role());
  const double* results = descent_->results(0);
  with_real(to.precision, [&]<class Real>(Real) {
    for (size_t k = 0; k < to.width; ++k) {
      Real* sums = batch.sums.column<Real>(to.sum + k);
      for (const size_t row : rows) sums[row] += static_cast<Real>(results[row * to.width + k]);
    }
  });
}

template <class Real>
void Finisher::add_leaves(const TerminalTable& table, const TreeEntry& tree,
                          const Batch& batch) const {
  const Destination to = destinations_.of(tree.role());
  const auto for_each_row = [&](const auto& add) {
    if (table.cells.empty()) {
      for (size_t row = 0; row < batch.rows; ++row) add(row, terminals_[row]);
    } else {
      for (size_t i = exit_rows_; i < batch.rows; ++i) add(order_[i], terminals_[order_[i]]);
    }
  };
  Real* const sums = batch.sums.column<Real>(to.sum);
  if (to.leaf_kind == LeafKind::kScalar) {
    const double* const values = table.leaves.values.data();
    for_each_row([=](size_t row, uint32_t leaf) { sums[row] += static_cast<Real>(values[leaf]); });
  } else if (to.leaf_kind == LeafKind::kLinear) {
    const size_t raw_count = store_.file.schema().raw_columns.size();
    for_each_row([&](size_t row, uint32_t leaf) {
      const double value =
          linear_value(table.leaves.terms_of(leaf), batch.keys.raw + row * raw_count);
      sums[row] += static_cast<Real>(weighted(value, tree.weight, to.precision));
    });
  } else {
    for_each_row([&](size_t row, uint32_t leaf) {
      for (const Term& term : table.leaves.terms_of(leaf)) {
        batch.sums.column<Real>(to.sum + term.index)[row] += static_cast<Real>(term.value);
      }
    });
  }
}

}  // namespace deepwood
