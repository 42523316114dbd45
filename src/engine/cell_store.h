#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "accel/cpu/isa.h"
#include "layout/read/wood_file.h"
#include "src/engine/context.h"
#include "src/engine/locators.h"

namespace deepwood {

// A file's cells as the engine reaches them: through the context's cache. Thread-safe.
struct CellStore {
  CellStore(Context& context, std::unique_ptr<BlockSource> source)
      : context(context), file(std::move(source), context.budget) {}
  CellStore(const CellStore&) = delete;
  CellStore& operator=(const CellStore&) = delete;
  ~CellStore() { context.cache.drop_owner(owner); }

  // What the cache takes to hold all cells that have exits.
  size_t canopy_memory() const {
    const Totals& totals = file.totals();
    return BlockCache::footprint(totals.canopy_cells, totals.decoded_canopy_bytes,
                                 std::min(totals.block_size, totals.largest_unit));
  }

  Context& context;
  const Isa& isa = choose_isa();
  WoodFile file;
  uint64_t owner = context.cache.new_owner();
  mutable std::atomic<uint64_t> cache_hits{0};
  mutable Locators locators{*this};
};

}  // namespace deepwood
