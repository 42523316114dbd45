#pragma once

#include "index/enclosure.h"
#include "index/rtree.h"
#include "layout/format/bytes.h"
#include "layout/format/format.h"

namespace deepwood {

inline constexpr size_t kBoxPageSize = 4096;  // at most

// A page of the box index, in the index section.
struct PageEntry {
  Ref page;
  Hull hull;
};
static_assert(sizeof(PageEntry) == 36);

// Where the rows in a box go on from: a cell of that tree, or with no size its top cell.
struct BoxTarget {
  uint32_t tree = 0;
  Ref cell;
};
static_assert(sizeof(BoxTarget) == 16 && sizeof(BoxTarget) >= Enclosure::kOverread);

// A page is its boxes' planes, then their targets.
inline size_t page_bytes_per_box(const Space& space) {
  return plane_bytes_per_box(space) + sizeof(BoxTarget);
}

}  // namespace deepwood
