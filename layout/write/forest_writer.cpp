#include "layout/write/forest_writer.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <utility>

#include "io/base/error.h"
#include "layout/format/archive.h"
#include "layout/write/tree_entry.h"

namespace deepwood {

ForestWriter::ForestWriter(AtomicFile& file, Budget& budget, const WriteOptions& options)
    : budget_(budget), options_(options), container_(file, options.block_size) {
  if (!std::has_single_bit(options.block_size) || options.block_size < kMinBlockSize ||
      options.block_size > kMaxBlockSize) {
    fail(ErrorKind::kInvalidArgument, "the block size must be a power of two from {} to {}, not {}",
         kMinBlockSize, kMaxBlockSize, options.block_size);
  }
  totals_.block_size = totals_.cell_size = options.block_size;
  totals_.compressed = options.compress ? 1 : 0;
}

void ForestWriter::estimate_visits(const Tree& tree) {
  const auto scale_to = [&](double total) {
    const double sum = std::accumulate(visits_.begin(), visits_.end(), 0.0);
    const bool usable = std::isnormal(sum);
    for (double& share : visits_) {
      share = total * (usable ? share / sum : 1 / static_cast<double>(visits_.size()));
    }
  };
  visits_ = tree.covers;
  if (!options_.sample.empty()) {
    // Cover still ranks the leaves that the sample misses.
    scale_to(0.05 * static_cast<double>(options_.sample.size()));
    for (const KeyedRow& row : options_.sample) ++visits_[find_leaf(tree, row)];
  }
  scale_to(1);
}

void ForestWriter::count(const Tree& tree) {
  prober_.add(tree);
  ++totals_.trees;
  totals_.widest_tree = std::max(totals_.widest_tree, tree.role.width);
}

CutTree ForestWriter::cut(const Tree& tree, CellLimits limits) {
  constexpr size_t kHeldCells = size_t{3} << 19;  // by the layout, between trees
  // Per leaf: its place, its visits, two depths, and its share of the encoded cells and notes.
  constexpr size_t kPerLeaf = 2 + 8 + 8 + 32;
  budget_.grow(memory_,
               Dictionary::kMemory + Compressor::kMemory + kHeldCells +
                   tree.leaf_count() * kPerLeaf + tree.terms.size() * kStoredTermSize +
                   tree.sets.size() * 3 * sizeof(uint32_t),
               "cutting a tree into cells");
  count(tree);
  dictionary_.place(tree, places_);
  estimate_visits(tree);
  CutTree cut{describe(tree, visits_), cut_into_cells(tree, places_, visits_, keys_, limits),
              CellEncoder(tree, places_, keys_), visits_};
  cut.entry.cells = cut.plans.size();
  // An oversize split raises its cell's level, even if the cell then keeps the children.
  cut.entry.levels = std::min(cut.plans.back().level + 1, cut.entry.cells);
  for (const CellPlan& plan : cut.plans) cut.entry.bytes += plan.contents.size();
  return cut;
}

void ForestWriter::count_unit(size_t size) {
  totals_.largest_unit = std::max<size_t>(totals_.largest_unit, size);
}

size_t ForestWriter::add_notes(EncodedCell& cell) {
  if (cell.notes.empty()) return 0;
  auto header = load<CellHeader>(cell.bytes.data());
  header.notes = container_.add_unit(compressor_.compress(cell.notes));
  std::memcpy(cell.bytes.data(), &header, sizeof(header));
  count_unit(std::max<size_t>(cell.notes.size(), header.notes.size()));
  totals_.note_bytes += header.notes.size();
  cell.notes = Buffer();
  return header.notes.size();
}

Buffer ForestWriter::seal(Buffer cell) {
  const bool is_canopy = load<CellHeader>(cell.data()).exits > 0;
  const size_t decoded = cell.size();
  if (options_.compress) cell = compressor_.compress(cell);
  count_unit(std::max(decoded, cell.size()));
  ++totals_.cells;
  (is_canopy ? totals_.canopy_bytes : totals_.cell_bytes) += cell.size();
  if (is_canopy) {
    ++totals_.canopy_cells;
    totals_.decoded_canopy_bytes += decoded;
  }
  return cell;
}

void ForestWriter::add_page(std::span<const TreeEntry> trees) {
  pages_.push_back(container_.add_unit(std::as_bytes(trees)));
}

void ForestWriter::finish(const Schema& schema, size_t probe_room) {
  std::vector<Probe> probes = prober_.finish(schema);
  while (!probes.empty() && encoded(probes).size() > probe_room) probes.pop_back();
  totals_.dictionary_format = static_cast<uint8_t>(dictionary_.format());
  totals_.dictionary_leaves = dictionary_.size();
  // The last three are what opening reads, so they lie together.
  container_.add_section(SectionType::kDictionary, true, dictionary_.encode());
  container_.add_section(SectionType::kProbes, false, encoded(probes));
  container_.add_section(SectionType::kDirectory, true, std::as_bytes(std::span(pages_)));
  container_.add_section(SectionType::kTotals, true, bytes_of(totals_));
  container_.add_section(SectionType::kSchema, true, encoded(schema));
  container_.finish();
}

}  // namespace deepwood
