#pragma once

#include <xsimd/xsimd.hpp>

#include "accel/cpu/fans.h"
#include "accel/cpu/simd/walk_driver.h"

namespace deepwood {

template <class Ops, class Key>
class FanWalker {
 public:
  static void score(const FanProgram& program, const KeyBlock& block, size_t rows, const Sums& sums,
                    std::byte* scratch) {
    auto& walks = *reinterpret_cast<Walks*>(scratch);
    const auto walk = [&](const int32_t* keys, size_t stride, size_t first, size_t count) {
      if constexpr (Ops::kFanSlots > 0) {
        const auto run = Driver::has_missing(keys, count * stride) ? finisher<true>(program.slots)
                                                                   : finisher<false>(program.slots);
        Driver::drive(program, keys, stride, block.raw, first, count, sums, walks,
                      [&](Walks& started, size_t all) { run(program.nodes, started, all); });
      }
    };
    const auto* keys = static_cast<const Key*>(block.keys);
    if constexpr (sizeof(Key) == 4) {
      walk(keys, block.row_stride, 0, rows);
    } else {
      auto* ranks = reinterpret_cast<int32_t*>(scratch + sizeof(walks));
      for (size_t first = 0; first < rows; first += kFanRankedRows) {
        const size_t count = std::min(kFanRankedRows, rows - first);
        for (size_t r = 0; r < count; ++r) {
          rank(program, keys + (first + r) * block.row_stride, ranks + r * program.slots);
        }
        walk(ranks, program.slots, first, count);
      }
    }
  }

 private:
  using Driver = WalkDriver<Ops, sizeof(int32_t)>;
  using Words = xsimd::batch<int32_t, typename Ops::Arch>;

  static void rank(const FanProgram& program, const int64_t* keys, int32_t* ranks) {
    std::fill_n(ranks, program.slots, 0);
    for (const SlotRuler<int64_t>& slot : program.rulers) {
      const int64_t key = keys[slot.slot];
      int32_t& rank = ranks[slot.slot];
      rank = key == kMissingKey<int64_t> ? kMissingKey<int32_t> : rank + slot.ruler.rank(key);
    }
  }

  template <bool kMissing, size_t kSlots = Words::size>
  static auto finisher(size_t slots) {
    if constexpr (kSlots < Ops::kFanSlots) {
      if (slots > kSlots) return finisher<kMissing, 2 * kSlots>(slots);
    }
    return finish_walks<kMissing, kSlots>;
  }

  template <bool kMissing, size_t kSlots>
  static void finish_walks(const std::byte* nodes, Walks& walks, size_t count) {
    const auto* words = reinterpret_cast<const int32_t*>(nodes);
    alignas(64) int32_t order[Words::size];
    for (size_t lane = 0; lane < Words::size; ++lane) order[lane] = Words::size - 2 - lane;
    const Words downwards = Words::load_aligned(order);

    // Two short loops keep more steps in flight than one long one.
    uint16_t clear[kWalksInFlight];
    const auto decide = [&](size_t i, const std::byte* row, uint32_t at) {
      const int32_t* fan = words + at;
      const Words exits = Words::load_unaligned(fan);
      const Words thresholds = Ops::template pick<Words::size>(fan - Words::size, downwards);
      Words keys = Ops::template pick<kSlots>(reinterpret_cast<const int32_t*>(row), exits);
      if constexpr (kMissing) {  // one more than the greatest key is the least
        const Words step = (exits & Words(kFanMissingLeft)) >> std::countr_zero(kFanMissingLeft);
        keys = xsimd::select(keys == Words(kMissingKey<int32_t>), keys + step, keys);
      }
      clear[i] = Ops::clear_exits(exits, keys > thresholds);
    };
    const auto move = [&](size_t i, const std::byte* /*row*/, uint32_t& at) {
      const int32_t* fan = words + at;
      const auto exit = static_cast<uint32_t>(fan[__builtin_ctz(clear[i])]);
      constexpr uint32_t kChildMask = (1 << (kFanRulingShift - kFanChildShift)) - 1;
      const uint32_t next = static_cast<uint32_t>(fan[-1]) + (exit >> kFanChildShift & kChildMask);
      __builtin_prefetch(words + next - Words::size);
      __builtin_prefetch(words + next);
      __builtin_prefetch(words + next + Words::size - 1);
      at = next;
      return static_cast<size_t>((exit & kFanLeaf) == 0);
    };
    Driver::step_in_turn(walks, count, move, decide);
  }
};

}  // namespace deepwood
