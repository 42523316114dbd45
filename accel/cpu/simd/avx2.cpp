#include <immintrin.h>

#include "accel/cpu/simd/instantiate.h"

namespace deepwood {
namespace {

struct Ops {
  using Arch = xsimd::avx2;
  using Byte = xsimd::batch<uint8_t, Arch>;
  static constexpr size_t kFloatTable = 64;
  static constexpr size_t kDoubleTable = 32;
  static constexpr size_t kRankTable = 128;
  static constexpr size_t kWordTable = 0;
  static constexpr size_t kSearchedMarks = 127;
  static constexpr size_t kFanSlots = 32;
  using Words = xsimd::batch<int32_t, Arch>;

  template <size_t kWords>
  [[gnu::always_inline]] static Words pick(const int32_t* table, Words index) {
    if constexpr (kWords == 8) {
      return _mm256_permutevar8x32_epi32(Words::load_unaligned(table), index);
    } else {
      const Words upper = index << std::countl_zero(uint32_t{kWords / 2});
      return _mm256_castps_si256(
          _mm256_blendv_ps(_mm256_castsi256_ps(pick<kWords / 2>(table, index)),
                           _mm256_castsi256_ps(pick<kWords / 2>(table + kWords / 2, index)),
                           _mm256_castsi256_ps(upper)));
    }
  }

  [[gnu::always_inline]] static uint16_t clear_exits(Words exits, Words::batch_bool_type right) {
    const Words ruling(_mm256_movemask_ps(_mm256_castsi256_ps(right)) << kFanRulingShift);
    return _mm256_movemask_ps(_mm256_castsi256_ps((exits & ruling) == Words(0)));
  }

  // A shuffle reads 16 entries, and gives zero where the index has its top bit set.
  template <size_t kEntries>
  class Index {
   public:
    [[gnu::always_inline]] explicit Index(Byte index) {
#pragma GCC unroll 8
      for (size_t p = 0; p < kParts; ++p) {
        const Byte within = index ^ Byte(16 * p);
        parts_[p] = kParts == 1 ? index : Byte(_mm256_adds_epu8(within, Byte(0x70)));
      }
    }

    [[gnu::always_inline]] Byte look_up(const uint8_t* table) const {
      Byte found(0);
#pragma GCC unroll 8
      for (size_t p = 0; p < kParts; ++p) {
        const __m128i part = _mm_loadu_si128(reinterpret_cast<const __m128i*>(table) + p);
        found = found | Byte(_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(part), parts_[p]));
      }
      return found;
    }

   private:
    static constexpr size_t kParts = kEntries / 16;
    Byte parts_[kParts];
  };

  template <size_t kSize>
  [[gnu::always_inline]] static void zip(Byte a, Byte b, Byte& low, Byte& high) {
    if constexpr (kSize == 1) {
      low = _mm256_unpacklo_epi8(a, b);
      high = _mm256_unpackhi_epi8(a, b);
    } else if constexpr (kSize == 2) {
      low = _mm256_unpacklo_epi16(a, b);
      high = _mm256_unpackhi_epi16(a, b);
    } else {
      low = _mm256_unpacklo_epi32(a, b);
      high = _mm256_unpackhi_epi32(a, b);
    }
  }

  [[gnu::always_inline]] static Byte load_runs(const void* from, size_t stride) {
    const auto* runs = static_cast<const __m128i*>(from);
    return _mm256_loadu2_m128i(runs + stride / 16, runs);
  }

  [[gnu::always_inline]] static void store_runs(Byte value, void* to, size_t stride) {
    auto* runs = static_cast<__m128i*>(to);
    _mm256_storeu2_m128i(runs + stride / 16, runs, value);
  }
};

}  // namespace

constinit const Isa kAvx2 = instantiate<Ops>("avx2");

}  // namespace deepwood
