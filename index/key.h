#pragma once

#include <bit>
#include <cstdint>
#include <limits>
#include <type_traits>

// A key is a feature value as an integer with the same order: int32_t for a float, int64_t for a
// double. Everything below the feature program compares keys and nothing else.
namespace deepwood {

template <class Key>
using RealOf = std::conditional_t<sizeof(Key) == 4, float, double>;
template <class Real>
using KeyOf = std::conditional_t<sizeof(Real) == 4, int32_t, int64_t>;

// Above every threshold, so a missing value goes right unless its split says otherwise.
template <class Key>
inline constexpr Key kMissingKey = std::numeric_limits<Key>::max();

// In a slot of categories the key is the category's code. This one is in no set.
inline constexpr int kOtherKey = -1;

// Negation, rather than flipped bits, gives both zeros one key and keeps a round number's low
// bytes zero, which the file leaves out.
template <class Real>
[[gnu::always_inline]] constexpr KeyOf<Real> to_key(Real value) {
  using Key = KeyOf<Real>;
  constexpr Key kInfinity = std::bit_cast<Key>(std::numeric_limits<Real>::infinity());
  const Key bits = __builtin_bit_cast(Key, value);
  const Key magnitude = bits & kMissingKey<Key>;
  const Key sign = bits >> (8 * sizeof(Key) - 1);
  return magnitude > kInfinity ? kMissingKey<Key> : (magnitude ^ sign) - sign;
}

template <class Key>
[[gnu::always_inline]] constexpr RealOf<Key> from_key(Key key) {
  const Key sign = key >> (8 * sizeof(Key) - 1);
  const Key bits = ((key ^ sign) - sign) | (key & ~kMissingKey<Key>);
  return __builtin_bit_cast(RealOf<Key>, bits);
}

}  // namespace deepwood
