#include "layout/write/index_writer.h"

#include <algorithm>
#include <optional>

#include "layout/format/archive.h"

namespace deepwood {

IndexWriter::IndexWriter(ForestWriter& writer, Budget& budget, const Space& space,
                         std::span<const KeyedRow> trials)
    : writer_(writer),
      budget_(budget),
      space_(space),
      boxes_per_page_(kBoxPageSize / page_bytes_per_box(space)) {
  for (const KeyedRow& row : trials) trials_.push_back(space.point(row.keys.data()));
}

void IndexWriter::measure(std::span<const Region> regions, uint32_t top_cell) {
  for (const Point& point : trials_) {
    std::optional<uint32_t> cell;
    for (const Region& region : regions) {
      if (!region.box.encloses(space_, point)) continue;
      cell = !cell || *cell == region.cell ? region.cell : top_cell;
    }
    if (cell.value_or(top_cell) == top_cell) {
      writer_.totals().unsettled_per_row += 1 / static_cast<float>(trials_.size());
    }
  }
}

void IndexWriter::add(const Box& box, const BoxTarget& target) {
  boxes_.push_back(box);
  targets_.push_back(target);
  if (boxes_.size() == boxes_per_page_) flush();
}

void IndexWriter::flush() {
  Buffer page;
  append_planes(space_, boxes_, page);
  append(page, std::as_bytes(std::span(targets_)));
  budget_.grow(memory_, 3 * (pages_.size() + 1) * sizeof(PageEntry), "the box index");
  pages_.push_back({writer_.container().add_unit(page), Hull::of(space_, boxes_)});
  boxes_.clear();
  targets_.clear();

  Totals& totals = writer_.totals();
  totals.largest_unit = std::max<size_t>(totals.largest_unit, page.size());
  totals.index_bytes += page.size();
  ++totals.index_pages;
  for (const Point& point : trials_) {
    if (!pages_.back().hull.meets(Hull::of(space_, point))) continue;
    totals.pages_per_row += 1 / static_cast<float>(trials_.size());
  }
}

void IndexWriter::finish() {
  if (!boxes_.empty()) flush();
  writer_.container().add_section(SectionType::kIndex, true, std::as_bytes(std::span(pages_)));
  writer_.container().add_section(SectionType::kSpace, true, encoded(space_));
}

}  // namespace deepwood
