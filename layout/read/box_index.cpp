#include "layout/read/box_index.h"

#include "layout/format/archive.h"
#include "layout/format/checksum.h"

namespace deepwood {
namespace {

void require_of_index(bool holds) {
  if (!holds) fail(ErrorKind::kDamaged, "the box index is malformed");
}

size_t decoded_space_limit(const WoodFile& file) {
  return file.section_size(SectionType::kSpace) + 2 * kMaxAxes * sizeof(Axis);
}

}  // namespace

size_t BoxIndex::memory_size(const WoodFile& file) {
  const size_t pages = file.section_size(SectionType::kIndex) / sizeof(PageEntry);
  const size_t space = decoded_space_limit(file);
  return space + std::max(space, pages * 2 * sizeof(PageEntry) + RTree::memory_size(pages));
}

BoxIndex::BoxIndex(const WoodFile& file) {
  size_t decoded = 0;
  const auto charge = [&](size_t bytes) {
    require_of_index((decoded += bytes) <= decoded_space_limit(file));
  };
  Decoder(file.read_section(SectionType::kSpace), charge).decode_all(space);
  require_of_index(space.is_valid(file.schema().slots.size()));
  bytes_per_box = page_bytes_per_box(space);

  const Buffer entries = file.read_section(SectionType::kIndex);
  require_of_index(entries.size() == file.totals().index_pages * sizeof(PageEntry));
  std::vector<Hull> spans(file.totals().index_pages);
  pages.resize(spans.size());
  // Pages do not overlap, so a row's search takes time by the file's size.
  uint64_t end = 0;
  for (size_t i = 0; i < pages.size(); ++i) {
    const auto entry = load<PageEntry>(entries.data(), i);
    require_of_index(entry.hull.is_valid() && entry.page.offset() >= end &&
                     entry.page.size() <= kBoxPageSize && entry.page.size() % bytes_per_box == 0);
    end = entry.page.offset() + entry.page.size();
    pages[i] = entry.page;
    spans[i] = entry.hull;
  }
  hulls = std::make_unique<RTree>(spans);
}

void BoxIndex::check_page(const Ref& ref, Bytes page, const Totals& totals) const {
  check(ref, page);
  for (size_t box = 0, count = boxes_in(page); box < count; ++box) {
    require_of_index(target(page, count, box).tree < totals.trees);
  }
}

}  // namespace deepwood
