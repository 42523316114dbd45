#pragma once

#include <memory>
#include <vector>

#include "layout/format/box_page.h"
#include "layout/read/wood_file.h"

namespace deepwood {

// What a T-REX file's space and index sections say. Thread-safe.
struct BoxIndex {
  // The most that one holds, while it is read too; the caller reserves it.
  static size_t memory_size(const WoodFile& file);

  // Takes working memory. Throws kDamaged.
  explicit BoxIndex(const WoodFile& file);

  // Throws kDamaged unless the bytes are the page that `ref` points to, and a valid one.
  void check_page(const Ref& ref, Bytes page, const Totals& totals) const;
  size_t boxes_in(Bytes page) const { return page.size() / bytes_per_box; }
  BoxTarget target(Bytes page, size_t count, size_t box) const {
    return load<BoxTarget>(page.data() + page.size() - count * sizeof(BoxTarget), box);
  }

  Space space;
  size_t bytes_per_box = 0;
  std::vector<Ref> pages;
  std::unique_ptr<RTree> hulls;  // of the pages
};

}  // namespace deepwood
