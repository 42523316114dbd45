#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "index/box.h"

namespace deepwood {

// Boxes stored as planes, each with a lane for every box: `low` and `high` axis by axis, then the
// missing bits, 8 to a plane. A lane is a byte, or two in a wide space.
size_t plane_bytes_per_box(const Space& space);
void append_planes(const Space& space, std::span<const Box> boxes, std::vector<std::byte>& out);

// Tests one point against planes of boxes, a vector of them at a time.
class Enclosure {
 public:
  static constexpr size_t kOverread = 16;  // bytes that must be readable after the planes

  Enclosure(const Space& space, const Point& point);

  // Writes the numbers of those among `count` boxes that enclose the point, and counts them.
  size_t find(const std::byte* planes, size_t count, uint16_t* found) const;

 private:
  struct Test {
    uint16_t plane;
    uint16_t value;  // a bin between this plane and the next, or a bit of this one
  };

  template <class Lane>
  size_t scan(const std::byte* planes, size_t count, uint16_t* found) const;

  bool wide_;
  std::array<Test, kMaxAxes> ranges_;
  std::array<Test, kMaxAxes> bits_;
  size_t range_count_ = 0;
  size_t bit_count_ = 0;
};

}  // namespace deepwood
