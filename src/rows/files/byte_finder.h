#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

#if defined(__SSE2__)
#include <emmintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

// Searches of text, 64 bytes at a time, with instructions that every CPU of the family has. They
// load up to 63 bytes past the end of the text.
namespace deepwood {

inline constexpr ptrdiff_t kScanWidth = 64;

// A bit for each of the 64 bytes at `text` that is one of `wanted`.
template <class... Chars>
uint64_t match_bytes(const char* text, Chars... wanted) {
  uint64_t mask = 0;
#if defined(__SSE2__)
  for (int at = 0; at < kScanWidth; at += 16) {
    const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(text + at));
    const __m128i hits = (_mm_cmpeq_epi8(bytes, _mm_set1_epi8(wanted)) | ...);
    mask |= static_cast<uint64_t>(_mm_movemask_epi8(hits)) << at;
  }
#elif defined(__aarch64__)
  const uint8x16_t weights = vreinterpretq_u8_u64(vdupq_n_u64(0x8040201008040201));
  const auto weighted = [&](int at) {
    const uint8x16_t bytes = vld1q_u8(reinterpret_cast<const uint8_t*>(text + at));
    return vandq_u8((vceqq_u8(bytes, vdupq_n_u8(wanted)) | ...), weights);
  };
  const uint8x16_t sums =
      vpaddq_u8(vpaddq_u8(weighted(0), weighted(16)), vpaddq_u8(weighted(32), weighted(48)));
  mask = vgetq_lane_u64(vreinterpretq_u64_u8(vpaddq_u8(sums, sums)), 0);
#else
  for (int at = 0; at < kScanWidth; ++at) {
    mask |= static_cast<uint64_t>(((text[at] == wanted) || ...)) << at;
  }
#endif
  return mask;
}

// The same, of the bytes before `end`.
template <class... Chars>
uint64_t match_bytes_before(const char* text, const char* end, Chars... wanted) {
  const uint64_t mask = match_bytes(text, wanted...);
  return end - text < kScanWidth ? mask & ((uint64_t{1} << (end - text)) - 1) : mask;
}

// Visits, in order, the line ends in a text and one more kind of byte.
class LineEndFinder {
 public:
  LineEndFinder(char* text, char* end, char also) : end_(end), also_(also) { restart(text); }

  void restart(char* text) {
    block_ = text;
    mask_ = match_bytes_before(block_, end_, '\n', '\r', also_);
  }

  // The end of the text, once there are no more.
  char* next() {
    while (mask_ == 0) {
      if (end_ - block_ <= kScanWidth) return end_;
      restart(block_ + kScanWidth);
    }
    char* found = block_ + std::countr_zero(mask_);
    mask_ &= mask_ - 1;
    return found;
  }

 private:
  char* block_ = nullptr;
  char* end_;
  uint64_t mask_ = 0;
  char also_;
};

}  // namespace deepwood
