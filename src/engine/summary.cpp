#include "src/engine/summary.h"

#include <algorithm>

#include "io/base/error.h"
#include "src/engine/cell_store.h"

namespace deepwood {

Summary summarise(const CellStore& store, size_t least_memory, size_t kernel_memory) {
  const WoodFile& file = store.file;
  const Totals& totals = file.totals();
  Summary summary;
  summary.format_version = file.header().version;
  summary.id = fmt::format("{:016x}{:016x}", file.header().id[0], file.header().id[1]);
  summary.layout = totals.layout == Layout::kTrex ? "trex" : "blockset";
  summary.compressed = totals.compressed != 0;
  summary.block_size = totals.block_size;
  summary.cell_size = totals.cell_size;
  summary.trees = totals.trees;
  summary.cells = totals.cells;
  for (const TreeEntry& tree : file.tables().trees) {
    summary.splits += tree.splits;
    summary.max_depth = std::max(summary.max_depth, tree.depth);
  }

  summary.file_bytes = file.header().file_size;
  summary.canopy_bytes = totals.canopy_bytes;
  summary.cell_bytes = totals.cell_bytes;
  summary.note_bytes = totals.note_bytes;
  summary.index_bytes = totals.index_bytes;
  summary.table_bytes = sizeof(Header) + totals.trees * sizeof(TreeEntry);
  for (const Section& section : file.header().sections) summary.table_bytes += section.size;
  const uint64_t filled = summary.canopy_bytes + summary.cell_bytes + summary.note_bytes +
                          summary.index_bytes + summary.table_bytes;
  summary.padding_bytes = summary.file_bytes - std::min(filled, summary.file_bytes);

  // With the canopy, a row should have all its reads in flight at once.
  const size_t in_flight = std::min<size_t>(totals.trees, 256) * totals.block_size;
  const size_t canopy = store.canopy_memory();
  const size_t index =
      totals.index_pages == 0
          ? 0
          : BoxIndex::memory_size(file) +
                BlockCache::footprint(totals.index_pages, totals.index_bytes, kBoxPageSize);
  summary.least_memory = least_memory;
  summary.canopy_memory =
      summary.least_memory + canopy + (canopy > 0 ? std::max(in_flight, canopy / 3) : 0);
  summary.resident_memory =
      std::max<size_t>(summary.canopy_memory, summary.least_memory + kernel_memory + canopy +
                                                  index + file.schema().slots.size() * 8192);
  summary.reads_per_row = totals.reads_per_row;
  summary.cold_reads_per_row = totals.cold_reads_per_row;
  summary.pages_per_row = totals.pages_per_row;
  summary.unsettled_per_row = totals.unsettled_per_row;
  summary.comparison = file.read_comparison();
  return summary;
}

}  // namespace deepwood
