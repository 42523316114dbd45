#include "src/rows/category_hash.h"

#include <bit>
#include <cstddef>
#include <cstring>
#include <utility>

// The low half of the first release of CityHash64, an algorithm by Geoff Pike and Jyrki Alakuijala.
// Later releases, which are the ones that libraries package, give other values.
namespace deepwood {
namespace {

using std::rotr;

constexpr uint64_t kP0 = 0xc3a5c85c97cb3127;
constexpr uint64_t kP1 = 0xb492b66fbe98f273;
constexpr uint64_t kP2 = 0x9ae16a3b2f90404f;
constexpr uint64_t kP3 = 0xc949d7c7509e6557;

struct Lanes {
  uint64_t low;
  uint64_t high;
};

template <class Word = uint64_t>
uint64_t load(const char* bytes) {
  Word word;
  std::memcpy(&word, bytes, sizeof word);
  return word;
}

uint64_t fold(uint64_t x) { return x ^ (x >> 47); }

uint64_t join(uint64_t low, uint64_t high) {
  constexpr uint64_t kMultiplier = 0x9ddfea08eb382d69;
  return fold((high ^ fold((low ^ high) * kMultiplier)) * kMultiplier) * kMultiplier;
}

uint64_t hash_to_16(const char* text, size_t size) {
  if (size > 8) {
    const uint64_t tail = load(text + size - 8);
    return join(load(text), rotr(tail + size, static_cast<int>(size))) ^ tail;
  }
  if (size >= 4) return join(size + 8 * load<uint32_t>(text), load<uint32_t>(text + size - 4));
  if (size == 0) return kP2;
  const uint64_t front = load<uint8_t>(text) + 256 * load<uint8_t>(text + size / 2);
  const uint64_t back = size + 4 * load<uint8_t>(text + size - 1);
  return fold((front * kP2) ^ (back * kP3)) * kP2;
}

uint64_t hash_to_32(const char* text, size_t size) {
  const uint64_t first = load(text) * kP1;
  const uint64_t second = load(text + 8);
  const uint64_t last = load(text + size - 8) * kP2;
  return join(rotr(first - second, 43) + rotr(last, 30) + load(text + size - 16) * kP0,
              first + rotr(second ^ kP3, 20) - last + size);
}

uint64_t hash_to_64(const char* text, size_t size) {
  const auto half = [](const char* block, uint64_t seed) {
    const uint64_t one = seed + load(block);
    const uint64_t two = one + load(block + 8);
    const uint64_t three = two + load(block + 16);
    const uint64_t last = load(block + 24);
    return Lanes{three + last,
                 rotr(one + last, 52) + rotr(one, 37) + rotr(two, 7) + rotr(three, 31)};
  };
  const Lanes front = half(text, (size + load(text + size - 16)) * kP0);
  const Lanes back = half(text + size - 32, load(text + 16));
  const uint64_t both = fold((front.low + back.high) * kP2 + (back.low + front.high) * kP0);
  return fold(both * kP0 + front.high) * kP2;
}

// Takes in 32 bytes.
Lanes absorb(const char* block, uint64_t low_seed, uint64_t high_seed) {
  const uint64_t one = low_seed + load(block);
  const uint64_t three = one + load(block + 8) + load(block + 16);
  const uint64_t last = load(block + 24);
  return {three + last, rotr(high_seed + one + last, 21) + rotr(three, 44) + one};
}

uint64_t hash_long(const char* text, size_t size) {
  const char* end = text + size;
  const uint64_t seed = load(end - 16) ^ kP1;
  Lanes front = absorb(end - 64, size, seed);
  Lanes back = absorb(end - 32, size * kP1, kP0);
  uint64_t z = (load(end - 56) ^ kP0) + fold(front.high) * kP1;
  uint64_t x = rotr(z + load(text), 39) * kP1;
  uint64_t y = rotr(seed, 33) * kP1;
  for (const char* block = text; end - block > 64; block += 64) {
    x = (rotr(x + y + front.low + load(block + 16), 37) * kP1) ^ back.high;
    y = (rotr(y + front.high + load(block + 48), 42) * kP1) ^ front.low;
    z = rotr(z ^ back.low, 33);
    front = absorb(block, front.high * kP1, x + back.low);
    back = absorb(block + 32, z + back.high, y);
    std::swap(x, z);
  }
  return join(join(front.low, back.low) + fold(y) * kP1 + z, join(front.high, back.high) + x);
}

}  // namespace

uint32_t catboost_hash(std::string_view text) {
  const size_t size = text.size();
  if (size <= 16) return hash_to_16(text.data(), size);
  if (size <= 32) return hash_to_32(text.data(), size);
  return size <= 64 ? hash_to_64(text.data(), size) : hash_long(text.data(), size);
}

}  // namespace deepwood
