// GCC 12 warns of the undefined registers inside its own AVX-512 intrinsics.
#if !defined(__clang__)
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

#include <immintrin.h>

#include "accel/cpu/simd/instantiate.h"
#include "accel/cpu/simd/level_walk.h"

namespace deepwood {
namespace {

struct Ops {
  using Arch = xsimd::avx512bw;
  using Byte = xsimd::batch<uint8_t, Arch>;
  static constexpr size_t kFloatTable = 256;
  static constexpr size_t kDoubleTable = 256;
  static constexpr size_t kRankTable = 256;
  static constexpr size_t kWordTable = 32;
  static constexpr size_t kSearchedMarks = 255;
  static constexpr size_t kFanSlots = 64;
  using Levels = LevelWalk<Ops>;
  using Words = xsimd::batch<int32_t, Arch>;

  [[gnu::always_inline]] static Words widen_run(Byte bytes, int run) {
    return _mm512_shuffle_epi8(bytes,
                               _mm512_set4_epi32(4 * run + 3, 4 * run + 2, 4 * run + 1, 4 * run));
  }

  template <size_t kWords>
  [[gnu::always_inline]] static Words pick(const int32_t* table, Words index) {
    if constexpr (kWords == 16) {
      return _mm512_permutexvar_epi32(index, _mm512_loadu_si512(table));
    } else if constexpr (kWords == 32) {
      return _mm512_permutex2var_epi32(_mm512_loadu_si512(table), index,
                                       _mm512_loadu_si512(table + 16));
    } else {
      constexpr size_t kHalf = kWords / 2;
      return _mm512_mask_blend_epi32(_mm512_test_epi32_mask(index, Words(kHalf)),
                                     pick<kHalf>(table, index), pick<kHalf>(table + kHalf, index));
    }
  }

  [[gnu::always_inline]] static uint16_t clear_exits(Words exits, Words::batch_bool_type right) {
    const __m512i ruling = _mm512_slli_epi32(_mm512_broadcastmw_epi32(right), kFanRulingShift);
    return _mm512_testn_epi32_mask(exits, ruling);
  }

  template <size_t kEntries>
  class Index {
   public:
    [[gnu::always_inline]] explicit Index(Byte index) : index_(index) {}

    [[gnu::always_inline]] Byte look_up(const uint8_t* table) const {
      if constexpr (kEntries <= 64) {
        return _mm512_permutexvar_epi8(index_, _mm512_loadu_si512(table));
      } else if constexpr (kEntries == 128) {
        return _mm512_permutex2var_epi8(_mm512_loadu_si512(table), index_,
                                        _mm512_loadu_si512(table + 64));
      } else {
        // Each half leaves the other's indices as they are.
        const __mmask64 upper = _mm512_movepi8_mask(index_);
        const auto half = [&](__m512i index, __mmask64 mask, const uint8_t* from) {
          return _mm512_mask2_permutex2var_epi8(_mm512_loadu_si512(from), index, mask,
                                                _mm512_loadu_si512(from + 64));
        };
        return half(half(index_, _knot_mask64(upper), table), upper, table + 128);
      }
    }

   private:
    Byte index_;
  };

  template <size_t kSize>
  [[gnu::always_inline]] static void zip(Byte a, Byte b, Byte& low, Byte& high) {
    if constexpr (kSize == 1) {
      low = _mm512_unpacklo_epi8(a, b);
      high = _mm512_unpackhi_epi8(a, b);
    } else if constexpr (kSize == 2) {
      low = _mm512_unpacklo_epi16(a, b);
      high = _mm512_unpackhi_epi16(a, b);
    } else {
      low = _mm512_unpacklo_epi32(a, b);
      high = _mm512_unpackhi_epi32(a, b);
    }
  }

  [[gnu::always_inline]] static Byte load_runs(const void* from, size_t stride) {
    const auto* runs = static_cast<const __m128i*>(from);
    const size_t step = stride / 16;
    return _mm512_inserti64x4(_mm512_castsi256_si512(_mm256_loadu2_m128i(runs + step, runs)),
                              _mm256_loadu2_m128i(runs + 3 * step, runs + 2 * step), 1);
  }

  [[gnu::always_inline]] static void store_runs(Byte value, void* to, size_t stride) {
    auto* runs = static_cast<__m128i*>(to);
    const size_t step = stride / 16;
    _mm256_storeu2_m128i(runs + step, runs, _mm512_castsi512_si256(value));
    _mm256_storeu2_m128i(runs + 3 * step, runs + 2 * step, _mm512_extracti64x4_epi64(value, 1));
  }
};

}  // namespace

constinit const Isa kAvx512 = instantiate<Ops>("avx512");

}  // namespace deepwood
