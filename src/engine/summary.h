#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "layout/format/format.h"

namespace deepwood {

// What a file holds, and what scoring from it takes.
struct Summary {
  uint32_t format_version = 0;
  std::string id;  // a hash of the contents, in hexadecimal
  std::string layout;
  bool compressed = false;
  uint32_t block_size = 0;
  uint32_t cell_size = 0;  // what cells without exits were cut to
  uint64_t trees = 0;
  uint64_t splits = 0;
  uint64_t cells = 0;
  uint32_t max_depth = 0;
  // These add up to `file_bytes`.
  uint64_t canopy_bytes = 0;
  uint64_t cell_bytes = 0;
  uint64_t note_bytes = 0;  // cover and leaf numbers
  uint64_t index_bytes = 0;
  uint64_t table_bytes = 0;  // header, schema, directory, dictionary
  uint64_t padding_bytes = 0;
  uint64_t file_bytes = 0;
  // Budgets: the least that predicts; the least that keeps the canopy; one that keeps everything.
  uint64_t least_memory = 0;
  uint64_t canopy_memory = 0;
  uint64_t resident_memory = 0;
  // Expected for one row, with the canopy in memory and with nothing in it.
  double reads_per_row = 0;
  double cold_reads_per_row = 0;
  // Expected for one row, through T-REX's box index: pages to test, and trees left to the canopy.
  double pages_per_row = 0;
  double unsettled_per_row = 0;
  std::optional<Comparison> comparison;  // unless BLOCKSET was asked for
};

struct CellStore;

// `kernel_memory` is what building the kernel for large batches takes.
Summary summarise(const CellStore& store, size_t least_memory, size_t kernel_memory);

}  // namespace deepwood
