#pragma once

#include <immintrin.h>

#include <algorithm>
#include <utility>

#include "accel/cpu/walk.h"
#include "layout/format/cell.h"

namespace deepwood {

// Routines::walk_cell with a row in each lane, for AVX-512 alone. A cell is breadth first, so at
// each step all rows are in one short run of nodes, which permutes read.
template <class Ops>
class LevelWalk {
 public:
  static bool suits(const Cell& cell, const KeyBlock& block, std::span<const uint32_t> rows) {
    const CellHeader& header = cell.header();
    if (header.set_words > 0 || header.test_bytes > 2 || header.splits == 0 ||
        header.splits > 2048 || rows.size() < 8) {
      return false;
    }
    uint32_t any = 0;
    for (const uint32_t row : rows) any |= row;
    return (any + size_t{1}) * block.row_stride <= INT32_MAX;
  }

  static void walk(const Cell& cell, const KeyBlock& block, std::span<const uint32_t> rows,
                   uint16_t* terminals, std::byte* scratch) {
    const auto* keys = static_cast<const int32_t*>(block.keys);
    auto& lanes = *reinterpret_cast<Lanes*>(scratch);
    auto* thresholds = reinterpret_cast<int32_t*>(scratch + sizeof(lanes));
    int32_t* links = thresholds + (cell.header().splits / 8 + 1) * 16;
    for (size_t first = 0; first < rows.size(); first += kWalksInFlight) {
      const size_t count = std::min(kWalksInFlight, rows.size() - first);
      for (const uint32_t row : rows.subspan(first, count)) {
        __builtin_prefetch(keys + row * block.row_stride);
        __builtin_prefetch(keys + (row + 1) * block.row_stride - 1);
      }
      if (first == 0) expand(cell, thresholds, links);  // while the rows arrive

      const auto used = [&](size_t g) -> __mmask16 {
        return _bzhi_u32(0xFFFF, std::min<size_t>(count - 16 * g, 16));
      };
      const size_t groups = (count + 15) / 16;
      for (size_t g = 0; g < groups; ++g) {
        const __m512i row = _mm512_maskz_loadu_epi32(used(g), &rows[first + 16 * g]);
        lanes.rows[g] = _mm512_mullo_epi32(row, all(block.row_stride));
        lanes.nodes[g] = _mm512_maskz_mov_epi32(~used(g), all(kDone));
        lanes.active[g] = g;
      }
      for (uint32_t begin = 0, end = 1, active = groups; active > 0;) {
        active = step(keys, thresholds + begin, links + begin, begin, end - begin, lanes, active);
        begin = std::exchange(end, 2 * cell.splits_before(end) + 1);
      }
      for (size_t g = 0; g < groups; ++g) {
        _mm256_mask_storeu_epi16(terminals + first + 16 * g, used(g),
                                 _mm512_cvtepi32_epi16(lanes.nodes[g]));
      }
    }
  }

 private:
  static constexpr uint32_t kDone = 0xC0000000;  // with the terminal, in place of a node
  static constexpr size_t kGroups = kWalksInFlight / 16;

  struct Lanes {
    __m512i rows[kGroups];  // where their keys start
    __m512i nodes[kGroups];
    uint32_t active[kGroups];  // the groups that have a row at a node
  };
  static_assert(sizeof(Lanes) + 512 <= sizeof(Walks));

  [[gnu::always_inline]] static __m512i all(uint32_t value) { return _mm512_set1_epi32(value); }

  // By node, a split's threshold and `left child << 16 | test`; or a terminal's number and 0.
  static void expand(const Cell& stored, int32_t* thresholds, int32_t* links) {
    const Cell cell = stored;  // a copy that the stores below cannot touch stays in registers
    const uint32_t test_bytes = cell.header().test_bytes;
    const uint32_t stride = test_bytes + cell.header().key_bytes;
    const __m512i lane = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    const __m512i tests =
        _mm512_add_epi8(_mm512_mullo_epi32(lane, all(stride * 0x01010101)), all(0x03020100));
    const __m512i keys = _mm512_add_epi8(tests, _mm512_set1_epi8(stride - 4));
    constexpr uint64_t kEachLane = 0x1111111111111111;
    const __mmask64 test_mask = kEachLane * ((1 << test_bytes) - 1);
    const __mmask64 key_mask = kEachLane * (0xF0 >> cell.header().key_bytes & 15);

    uint32_t split = 0;
    for (uint32_t node = 0; node <= 2U * cell.header().splits; node += 16) {
      const __mmask16 is_split = cell.shape(node / 32) >> node % 32;
      const uint32_t count = __builtin_popcount(is_split);
      const uint32_t size = count * stride;
      const std::byte* from = cell.split_bytes(split);
      const __m512i low = _mm512_maskz_loadu_epi8(_bzhi_u64(~0ULL, size), from);
      const __m512i high =
          _mm512_maskz_loadu_epi8(_bzhi_u64(~0ULL, std::max(size, 64U) - 64), from + 64);
      const __m512i left =
          _mm512_add_epi32(_mm512_slli_epi32(lane, 17), all((2 * split + 1) << 16));
      const __m512i link =
          _mm512_or_si512(left, _mm512_maskz_permutex2var_epi8(test_mask, low, tests, high));
      const __m512i terminal =
          _mm512_maskz_expand_epi32(~is_split, _mm512_add_epi32(lane, all(node - split)));
      const __m512i threshold = _mm512_maskz_permutex2var_epi8(key_mask, low, keys, high);
      _mm512_store_si512(thresholds + node,
                         _mm512_mask_expand_epi32(terminal, is_split, threshold));
      _mm512_store_si512(links + node, _mm512_maskz_expand_epi32(is_split, link));
      split += count;
    }
  }

  // Takes the active groups from the level that starts at node `begin` to the next.
  [[gnu::always_inline]] static uint32_t step(const int32_t* keys, const int32_t* thresholds,
                                              const int32_t* links, uint32_t begin, uint32_t width,
                                              Lanes& lanes, uint32_t active) {
    uint32_t kept = 0;
    for (uint32_t i = 0; i < active; ++i) {
      const uint32_t g = lanes.active[i];
      const __m512i node = lanes.nodes[g];
      const __m512i at = _mm512_sub_epi32(node, all(begin));
      __m512i threshold = Ops::template pick<32>(thresholds, at);
      __m512i link = Ops::template pick<32>(links, at);
      for (uint32_t first = 32; first < width; first += 32) {
        const __mmask16 later = _mm512_cmpge_epi32_mask(at, all(first));
        threshold =
            _mm512_mask_mov_epi32(threshold, later, Ops::template pick<32>(thresholds + first, at));
        link = _mm512_mask_mov_epi32(link, later, Ops::template pick<32>(links + first, at));
      }
      const __mmask16 walking = _mm512_testn_epi32_mask(node, all(kDone));
      const __mmask16 at_split = _mm512_mask_test_epi32_mask(walking, link, link);
      const __m512i slot = _mm512_srli_epi32(_mm512_and_si512(link, all(0xFFFF)), kSlotShift);
      const __m512i key = _mm512_mask_i32gather_epi32(
          slot, at_split, _mm512_add_epi32(lanes.rows[g], slot), keys, 4);
      const __m512i wrap = _mm512_and_si512(link, all(kMissingLeft));  // as in is_above
      const __mmask16 right =
          _mm512_cmpgt_epi32_mask(_mm512_add_epi32(key, wrap), _mm512_add_epi32(threshold, wrap));
      const __m512i left = _mm512_srli_epi32(link, 16);
      const __m512i ended = _mm512_mask_or_epi32(node, walking, threshold, all(kDone));
      lanes.nodes[g] =
          _mm512_mask_mov_epi32(ended, at_split, _mm512_mask_add_epi32(left, right, left, all(1)));
      lanes.active[kept] = g;
      kept += at_split != 0 ? 1 : 0;
    }
    return kept;
  }
};

}  // namespace deepwood
