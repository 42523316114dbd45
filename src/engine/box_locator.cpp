#include "src/engine/box_locator.h"

#include <array>

namespace deepwood {

Point point_of(const Space& space, const Schema& schema, const KeyBlock& keys, size_t row) {
  const size_t first = row * keys.row_stride;
  return schema.keys == Precision::kFloat32 ? space.point(static_cast<int32_t*>(keys.keys) + first)
                                            : space.point(static_cast<int64_t*>(keys.keys) + first);
}

size_t BoxLocator::memory_size(const WoodFile& file) {
  return size_t{file.totals().trees} * sizeof(Ref) +
         size_t{file.totals().index_pages} * 2 * (sizeof(uint32_t) + sizeof(Extent));
}

BoxLocator::BoxLocator(const CellStore& store, const BoxIndex& index)
    : store_(store), index_(index), trees_(store.file.tables().trees) {}

std::span<const Ref> BoxLocator::locate(const KeyBlock& keys, UnitReader& units) {
  const Point point = point_of(index_.space, store_.file.schema(), keys, 0);
  const Enclosure enclosure(index_.space, point);
  starts_.assign(trees_.size(), {});
  pages_.clear();
  index_.hulls->find(Hull::of(index_.space, point), pages_);

  // Pages have keys apart from cells and notes, so that no file can pass one off as another.
  const auto key_of = [&](uint32_t page) {
    return BlockCache::Key{store_.owner, uint64_t{1} << 62 | page};
  };
  BlockCache& cache = store_.context.cache;
  for (const uint32_t page : pages_) {
    if (const BlockCache::Pin pin = cache.find(key_of(page))) {
      scan(enclosure, *pin);
    } else {
      units.want(index_.pages[page], page);
    }
  }
  units.fetch([&](uint32_t page, Bytes bytes) {
    index_.check_page(index_.pages[page], bytes, store_.file.totals());
    cache.insert(key_of(page), bytes, BlockCache::Priority::kHigh);
    scan(enclosure, bytes);
  });
  for (size_t t = 0; t < trees_.size(); ++t) {
    if (starts_[t].size() == 0) starts_[t] = trees_[t].root;
  }
  return starts_;
}

void BoxLocator::scan(const Enclosure& enclosure, Bytes page) {
  std::array<uint16_t, kBoxPageSize / sizeof(BoxTarget)> found;
  const size_t count = index_.boxes_in(page);
  for (const uint16_t box :
       std::span(found).first(enclosure.find(page.data(), count, found.data()))) {
    const BoxTarget target = index_.target(page, count, box);
    Ref& start = starts_[target.tree];
    const bool agrees = start.size() == 0 || start.offset() == target.cell.offset();
    start = agrees && target.cell.size() > 0 ? target.cell : trees_[target.tree].root;
  }
}

}  // namespace deepwood
