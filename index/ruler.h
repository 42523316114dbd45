#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "index/key.h"

namespace deepwood {

// Quantises one feature without loss: a key's rank is the number of marks below it, so it is above
// mark j exactly when its rank is above j. A missing key is above them all.
//
// A linear map to buckets finds the first mark that could be close, and a short search the rest.
template <class Key, class Rank = uint8_t>
struct Ruler {
  using Real = RealOf<Key>;
  static constexpr size_t kMaxMarks = std::numeric_limits<Rank>::max();

  // `sorted` ascends strictly.
  explicit Ruler(std::span<const Key> sorted);

  [[gnu::always_inline]] static int32_t bucket(Key key, Key least, Key greatest, Real origin,
                                               Real scale) {
    key = key < least ? least : key;
    key = key > greatest ? greatest : key;
    return static_cast<int32_t>((from_key(key) - origin) * scale);
  }

  Rank rank(Key key) const {
    uint32_t at = first_mark[bucket(key, least, greatest, origin, scale)];
    for (uint32_t half = (1U << steps) >> 1; half > 0; half >>= 1) {
      at += half & -static_cast<uint32_t>(key > marks[at + half - 1]);
    }
    return at;
  }

  size_t memory_size() const {
    return sizeof(*this) + marks.size() * sizeof(Key) + first_mark.size() * sizeof(Rank);
  }

  uint32_t count = 0;
  uint32_t steps = 0;  // of the search
  Key least = 0;
  Key greatest = 0;
  Real origin = 0;
  Real scale = 0;
  std::vector<Key> marks;        // padded, so that the search never leaves them
  std::vector<Rank> first_mark;  // by bucket
};

extern template struct Ruler<int32_t>;
extern template struct Ruler<int64_t>;
extern template struct Ruler<int32_t, uint16_t>;
extern template struct Ruler<int64_t, uint16_t>;

}  // namespace deepwood
