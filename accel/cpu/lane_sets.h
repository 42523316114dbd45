#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "accel/kernel.h"
#include "index/key.h"

// Splits on categories, for the lanes kernel: each category lists the splits that send it right.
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

  std::vector<uint32_t> slots;
  std::vector<uint64_t> categories;  // ascending
  std::vector<uint32_t> starts;      // of each one's run of `blocks` and `bits`
  // Which eight splits the bits are for. A run ascends, and ends with UINT32_MAX, as does this.
  std::vector<uint32_t> blocks;
  std::vector<LaneBits> bits;

  size_t memory_size() const;
};

class LaneSetsBuilder {
 public:
  // The most that it holds. A model that needs more is left to other kernels.
  static size_t allowance(std::span<const TreeEntry> trees);

  explicit LaneSetsBuilder(size_t allowance) : room_(allowance) {}

  // `place` is the split's number among those that blocks count.
  void add(const Tree& tree, const Node& split, uint32_t place, uint32_t lane);
  // False if the allowance ran out.
  bool finish(LaneSets& sets);

 private:
  size_t room_;
  bool full_ = false;
  std::map<uint64_t, std::map<uint32_t, std::array<uint8_t, kLanes>>> categories_;
};

}  // namespace deepwood
