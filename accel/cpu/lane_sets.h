#pragma once

#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "accel/kernel.h"
#include "index/key.h"

// Splits on categories, for the lanes kernel: each category has the splits that send it right.
namespace deepwood {

inline constexpr size_t kLanes = 64;

// A byte for each lane, with a bit for each of eight consecutive splits.
struct alignas(64) LaneBits {
  uint8_t lanes[kLanes];
};

struct LaneSets {
  // All that is missing counts as one category.
  template <class Key>
  [[gnu::always_inline]] static uint64_t category(uint32_t slot, Key key) {
    const uint32_t code =
        key == kMissingKey<Key> ? kMissingKey<int32_t> : static_cast<uint32_t>(key);
    return uint64_t{slot} << 32 | code;
  }

  // A bitmap of `blocks` blocks if they are many, and otherwise a list of its bits.
  struct Splits {
    std::vector<LaneBits> bitmap;
    std::vector<uint32_t> bits;
  };

  size_t blocks = 0;
  std::vector<uint32_t> slots;
  std::vector<uint64_t> categories;  // ascending
  std::vector<Splits> splits;        // by category

  size_t memory_size() const;
};

class LaneSetsBuilder {
 public:
  // The most that it holds. A model that needs more is left to other kernels.
  static size_t allowance(std::span<const TreeEntry> trees);

  LaneSetsBuilder(size_t splits, size_t allowance) : blocks_((splits + 7) / 8), room_(allowance) {}

  // `place` is the split's position in LanesProgram::splits.
  void add(const Tree& tree, const Node& split, uint32_t place, uint32_t lane);
  // False if the allowance ran out.
  bool finish(LaneSets& sets);

 private:
  size_t blocks_;
  size_t room_;
  size_t used_ = 0;
  std::unordered_map<uint64_t, LaneSets::Splits> categories_;
};

[[gnu::always_inline]] inline void set_bit(LaneBits* bitmap, uint32_t bit) {
  reinterpret_cast<uint8_t*>(bitmap)[bit / 8] |= 1 << bit % 8;
}

}  // namespace deepwood
