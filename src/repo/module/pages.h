#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "io/spliced_source.h"

namespace deepwood::repo {

// A run of pages of kReadAlignment bytes, the unit in which versions share and garbage is freed.
struct Pages {
  uint32_t first = 0;
  uint32_t end = 0;

  // Those that hold these bytes.
  static Pages holding(uint64_t offset, uint64_t size);

  bool empty() const { return first >= end; }
  uint64_t offset() const { return uint64_t{first} * kReadAlignment; }
  uint64_t size() const { return uint64_t{end - first} * kReadAlignment; }
  // Grows to take in `other`, and all that lies between.
  void cover(Pages other);
};

uint64_t total_size(std::span<const Pages> runs);

// The same pages, as few runs as can be, in order.
std::vector<Pages> merged(std::vector<Pages> runs);

// Appends what `splices`, which ascend, hold of `pages`, and says whether that is all of them.
bool select(std::span<const Splice> splices, Pages pages, std::vector<Splice>& into);

// Joins neighbours that are neighbours in their volume too.
void join(std::vector<Splice>& splices);

}  // namespace deepwood::repo
