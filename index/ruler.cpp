#include "index/ruler.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace deepwood {

template <class Key, class Rank>
Ruler<Key, Rank>::Ruler(std::span<const Key> sorted) : count(sorted.size()) {
  // Marks such as infinity would stretch the buckets, so they share the outermost ones.
  const Key limit = to_key(Real{1e30F});
  const auto first = std::ranges::lower_bound(sorted, -limit);
  const auto last = std::ranges::upper_bound(sorted, limit);
  if (first < last) {
    least = *first;
    greatest = *(last - 1);
  }
  origin = from_key(least);
  const Real range = from_key(greatest) - origin;
  const size_t buckets = 8 * sorted.size();
  if (range > Real{1e-20F}) scale = static_cast<Real>(buckets) / range;

  first_mark.resize(buckets + 2);
  for (const Key mark : sorted) ++first_mark[bucket(mark, least, greatest, origin, scale)];
  steps = std::bit_width(std::ranges::max(first_mark));
  Rank below = 0;
  for (Rank& entry : first_mark) entry = std::exchange(below, below + entry);

  marks.assign(sorted.begin(), sorted.end());
  marks.resize(sorted.size() + (size_t{1} << steps), kMissingKey<Key>);
}

template struct Ruler<int32_t>;
template struct Ruler<int64_t>;
template struct Ruler<int32_t, uint16_t>;
template struct Ruler<int64_t, uint16_t>;

}  // namespace deepwood
