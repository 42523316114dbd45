#include "index/enclosure.h"

#include <bit>
#include <xsimd/xsimd.hpp>

namespace deepwood {
namespace {

size_t missing_planes(const Space& space) { return (space.axes.size() + 7) / 8; }

}  // namespace

size_t plane_bytes_per_box(const Space& space) {
  return (2 * space.axes.size() + missing_planes(space)) * (space.is_wide() ? 2 : 1);
}

void append_planes(const Space& space, std::span<const Box> boxes, std::vector<std::byte>& out) {
  const bool wide = space.is_wide();
  const auto add_plane = [&](const auto& lane_of) {
    for (const Box& box : boxes) {
      const uint16_t lane = lane_of(box);
      out.push_back(static_cast<std::byte>(lane));
      if (wide) out.push_back(static_cast<std::byte>(lane >> 8));
    }
  };
  for (size_t a = 0; a < space.axes.size(); ++a) {
    add_plane([&](const Box& box) { return box.low[a]; });
    add_plane([&](const Box& box) { return box.high[a]; });
  }
  for (size_t p = 0; p < missing_planes(space); ++p) {
    add_plane([&](const Box& box) { return box.missing >> 8 * p & 0xFF; });
  }
}

Enclosure::Enclosure(const Space& space, const Point& point) : wide_(space.is_wide()) {
  const auto add_bit = [&](size_t first_plane, size_t bit) {
    bits_[bit_count_++] = {static_cast<uint16_t>(first_plane + bit / 8),
                           static_cast<uint16_t>(1U << bit % 8)};
  };
  for (size_t a = 0; a < space.axes.size(); ++a) {
    if (point.is_missing(a)) {
      add_bit(2 * space.axes.size(), a);
    } else if (space.axes[a].categorical) {
      add_bit(2 * a, point.bins[a]);
    } else {
      ranges_[range_count_++] = {static_cast<uint16_t>(2 * a), point.bins[a]};
    }
  }
}

template <class Lane>
size_t Enclosure::scan(const std::byte* planes, size_t count, uint16_t* found) const {
  using Batch = xsimd::make_sized_batch_t<Lane, kOverread / sizeof(Lane)>;
  constexpr size_t kLaneBits = 8 * sizeof(Lane);
  size_t total = 0;
  for (size_t first = 0; first < count; first += Batch::size) {
    const auto plane = [&](size_t number) {
      return Batch::load_unaligned(reinterpret_cast<const Lane*>(planes) + number * count + first);
    };
    // A lane stays zero while its box encloses the point.
    Batch outside(0);
    for (const Test& test : std::span(ranges_).first(range_count_)) {
      const Batch bin(test.value);
      outside |= xsimd::ssub(plane(test.plane), bin) | xsimd::ssub(bin, plane(test.plane + 1));
    }
    for (const Test& test : std::span(bits_).first(bit_count_)) {
      outside |= ~plane(test.plane) & Batch(test.value);
    }
    std::array<Lane, Batch::size> lanes;
    xsimd::select(outside == Batch(0), Batch(1), Batch(0)).store_unaligned(lanes.data());
    size_t box = first;
    for (uint64_t word : std::bit_cast<std::array<uint64_t, 2>>(lanes)) {
      for (; word != 0; word &= word - 1) {
        const size_t number = box + std::countr_zero(word) / kLaneBits;
        if (number < count) found[total++] = number;
      }
      box += 64 / kLaneBits;
    }
  }
  return total;
}

size_t Enclosure::find(const std::byte* planes, size_t count, uint16_t* found) const {
  return wide_ ? scan<uint16_t>(planes, count, found) : scan<uint8_t>(planes, count, found);
}

}  // namespace deepwood
