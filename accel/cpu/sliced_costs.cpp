#include "accel/cpu/sliced_costs.h"

#include <algorithm>
#include <bit>

#include "accel/cpu/isa.h"
#include "accel/cpu/leaf_vectors.h"
#include "accel/cpu/linear_leaves.h"
#include "accel/cpu/row_set_catalog.h"

namespace deepwood {

std::optional<SlicedShape> sliced_shape(size_t splits, size_t depth, bool symmetric) {
  constexpr double kTransposing = 50;
  if (symmetric && depth <= kMaxSymmetricDepth) {
    return SlicedShape{TreeForm::kSymmetric, static_cast<uint32_t>(depth), depth, kTransposing};
  }
  if (splits >= kMaxIrregularLeaves) return std::nullopt;
  const double irregular = static_cast<double>(splits) * (splits > 512 ? 7 : 3.5);
  if (depth <= kMaxCompleteDepth && 1.5 * (1 << depth) <= irregular + 20) {
    return SlicedShape{TreeForm::kComplete, static_cast<uint32_t>(depth), (size_t{1} << depth) - 1,
                       kTransposing + 1.5 * (1 << depth)};
  }
  return SlicedShape{TreeForm::kIrregular, static_cast<uint32_t>(std::bit_width(splits)), splits,
                     2 * kTransposing + irregular};
}

bool permutes(const Isa& isa, const Destination& to, size_t entries) {
  const size_t most = to.precision == Precision::kFloat32 ? isa.float_table : isa.double_table;
  return to.leaf_kind != LeafKind::kLinear && std::max(entries, kLeastEntries) <= most;
}

bool may_be_dense(const Isa& isa, const Destination& to, size_t entries, size_t leaves) {
  return to.precision == Precision::kFloat64 &&
         entries <= std::min(isa.double_table, 4 * leaves + kLeastEntries);
}

double look_up_cycles(const Isa& isa, const Destination& to, size_t entries) {
  if (to.leaf_kind == LeafKind::kLinear)
    return (entries <= isa.double_table ? 5.0 : 12.0) * kTileRows;
  if (permutes(isa, to, entries)) return to.width * 200.0;
  if (entries > 256) return to.width * 700.0;
  return (lies_side_by_side(to) ? 1 + to.width / 4.0 : to.width) * 380.0;
}

size_t tile_rows_for(const Schema& schema) {
  const size_t row_bytes = schema.slots.size() * (schema.keys == Precision::kFloat32 ? 4 : 8);
  return row_bytes > 12'000 ? kTileRows / 4 : row_bytes > 6'000 ? kTileRows / 2 : kTileRows;
}

Cost sliced_cost(const Isa& isa, const Schema& schema, double cycles) {
  const size_t rows = tile_rows_for(schema);
  const double share = 0.25 + 0.75 * static_cast<double>(rows) / kTileRows;
  return {cycles * share * kCycle * (isa.register_bytes < 32 ? 1.7 : 1), rows};
}

std::optional<Forecast> forecast_bitsliced(const Isa& isa, const Schema& schema,
                                           std::span<const TreeEntry> trees) {
  const Destinations destinations(schema);
  size_t tests = 0;
  size_t entries = 0;
  size_t sets = 0;  // at most
  size_t codes = 0;
  size_t other = 256;
  double cycles = 0;
  for (const TreeEntry& tree : trees) {
    const auto shape = sliced_shape(tree.splits, tree.depth, tree.symmetric != 0);
    if (!shape) return std::nullopt;
    tests += shape->tests;
    sets += std::min(tree.splits, tree.set_codes);
    codes += tree.set_codes;
    entries +=
        std::max(shape->entries(), kLeastEntries) * padded_width(destinations.of(tree.role()));
    if (tree.leaf_kind == LeafKind::kLinear) {  // its dense tables, which grow by doubling
      const size_t tables = kMostDenseGrowth * tree.terms / (tree.splits + 1);
      other +=
          3 * tables * std::clamp(shape->entries(), kLeastEntries, size_t{256}) * sizeof(double);
    }
    other += 256 + 2 * padded_terms(tree) * sizeof(Term) + RowSetCatalog::set_memory(tree);
    cycles += shape->cycles + look_up_cycles(isa, destinations.of(tree.role()), shape->entries());
  }
  if (tests + 8 * schema.slots.size() > kMaxTests) return std::nullopt;
  const size_t slots = schema.slots.size();
  cycles += static_cast<double>(std::min(1500 * slots, 400 * slots + 20 * tests) + 8 * sets);
  return Forecast{
      tests * 96 + entries * 24 + other + slots * (sets > 0 ? RowSetCatalog::kSlotMemory : 256),
      static_cast<double>(120 * tests + 30 * entries + 15 * codes) * 1e-9,
      sliced_cost(isa, schema, cycles)};
}

}  // namespace deepwood
