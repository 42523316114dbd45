#include "accel/cpu/simd/instantiate.h"

#if defined(__aarch64__)
#include <arm_neon.h>

namespace deepwood {
namespace {

struct Ops {
  using Arch = xsimd::neon64;
  using Byte = xsimd::batch<uint8_t, Arch>;
  static constexpr size_t kFloatTable = 64;
  static constexpr size_t kDoubleTable = 32;
  static constexpr size_t kRankTable = 64;
  static constexpr size_t kWordTable = 0;
  static constexpr size_t kSearchedMarks = 0;
  static constexpr size_t kFanSlots = 0;  // three splits at a time gain nothing

  template <size_t kEntries>
  class Index {
   public:
    [[gnu::always_inline]] explicit Index(Byte index) : index_(index) {}

    [[gnu::always_inline]] Byte look_up(const uint8_t* table) const {
      if constexpr (kEntries == 16) {
        return vqtbl1q_u8(vld1q_u8(table), index_);
      } else if constexpr (kEntries == 32) {
        return vqtbl2q_u8(vld1q_u8_x2(table), index_);
      } else {
        return vqtbl4q_u8(vld1q_u8_x4(table), index_);
      }
    }

   private:
    uint8x16_t index_;
  };

  template <size_t kSize>
  [[gnu::always_inline]] static void zip(Byte a, Byte b, Byte& low, Byte& high) {
    if constexpr (kSize == 1) {
      low = vzip1q_u8(a, b);
      high = vzip2q_u8(a, b);
    } else if constexpr (kSize == 2) {
      low = vreinterpretq_u8_u16(vzip1q_u16(vreinterpretq_u16_u8(a), vreinterpretq_u16_u8(b)));
      high = vreinterpretq_u8_u16(vzip2q_u16(vreinterpretq_u16_u8(a), vreinterpretq_u16_u8(b)));
    } else {
      low = vreinterpretq_u8_u32(vzip1q_u32(vreinterpretq_u32_u8(a), vreinterpretq_u32_u8(b)));
      high = vreinterpretq_u8_u32(vzip2q_u32(vreinterpretq_u32_u8(a), vreinterpretq_u32_u8(b)));
    }
  }

  [[gnu::always_inline]] static Byte load_runs(const void* from, size_t /*stride*/) {
    return vld1q_u8(static_cast<const uint8_t*>(from));
  }

  [[gnu::always_inline]] static void store_runs(Byte value, void* to, size_t /*stride*/) {
    vst1q_u8(static_cast<uint8_t*>(to), value);
  }
};

}  // namespace

constinit const Isa kNeon = instantiate<Ops>("neon");

}  // namespace deepwood
#endif
