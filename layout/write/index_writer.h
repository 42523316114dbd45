#pragma once

#include <span>
#include <vector>

#include "layout/format/box_page.h"
#include "layout/write/cell_map.h"
#include "layout/write/forest_writer.h"

namespace deepwood {

// Writes the box index, from boxes that come in the curve's order.
class IndexWriter {
 public:
  // The writer and the space must outlive it. `trials` are rows to measure the index on.
  IndexWriter(ForestWriter& writer, Budget& budget, const Space& space,
              std::span<const KeyedRow> trials);

  // Measures how well all of a tree's regions tell its cells apart.
  void measure(std::span<const Region> regions, uint32_t top_cell);
  void add(const Box& box, const BoxTarget& target);
  void finish();

 private:
  void flush();

  ForestWriter& writer_;
  Budget& budget_;
  Reservation memory_;
  const Space& space_;
  size_t boxes_per_page_;
  std::vector<Point> trials_;
  std::vector<Box> boxes_;
  std::vector<BoxTarget> targets_;
  std::vector<PageEntry> pages_;
};

}  // namespace deepwood
