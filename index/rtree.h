#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "index/box.h"

namespace deepwood {

// The bins that a group of boxes spans on the leading axes. It ignores categories and missing
// values.
struct Hull {
  static constexpr size_t kAxes = 6;

  std::array<uint16_t, kAxes> low = {};
  std::array<uint16_t, kAxes> high = {};

  static Hull of(const Space& space, std::span<const Box> boxes);
  // What a point must meet: all of an axis on which it is missing.
  static Hull of(const Space& space, const Point& point);
  bool is_valid() const;
  bool meets(const Hull& other) const;
};

// Finds the groups that may have a box that encloses a point. Thread-safe.
class RTree {
 public:
  // The most that one holds, while it is built too.
  static size_t memory_size(size_t hulls) { return 1024 + 160 * hulls; }

  explicit RTree(std::span<const Hull> hulls);
  ~RTree();

  // Appends the numbers of the hulls that meet `query`, in any order.
  void find(const Hull& query, std::vector<uint32_t>& found) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace deepwood
