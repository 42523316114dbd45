#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "layout/format/bytes.h"

// A set of category codes, in 32-bit words: `count << 1 | is_list`, then `count` words, which are a
// bitmap or, where that would be far larger, the ascending codes.
namespace deepwood {

// The words that `append_set` adds.
size_t set_words(std::span<const uint32_t> codes);
void append_set(std::span<const uint32_t> codes, std::vector<uint32_t>& words);
// Appends the count and the codes, as Tree::sets holds them. Throws kDamaged if `sets` would grow
// past `limit`, or the codes are out of order.
void append_codes(const std::byte* set, size_t limit, std::vector<uint32_t>& sets);

DEEPWOOD_ANYWHERE bool list_contains(const std::byte* set, uint32_t code) {
  uint32_t low = 1;
  for (uint32_t count = load<uint32_t>(set) >> 1; count > 0;) {
    const uint32_t half = count / 2;
    const auto middle = load<uint32_t>(set, low + half);
    if (middle == code) return true;
    if (middle < code) low += half + 1;
    count = middle < code ? count - half - 1 : half;
  }
  return false;
}

// A negative or missing key is in no set.
template <class Key>
DEEPWOOD_ANYWHERE bool set_contains(const std::byte* set, Key key) {
  const auto head = load<uint32_t>(set);
  const auto code = static_cast<uint32_t>(key);
  if ((head & 1) != 0) [[unlikely]] {
    return list_contains(set, code);
  }
  const uint32_t inside = (code >> 5) < (head >> 1) ? 1 : 0;
  return (load<uint32_t>(set, ((code >> 5) + 1) & -inside) >> (code & 31) & inside) != 0;
}

}  // namespace deepwood
