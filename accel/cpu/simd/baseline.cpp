#include "accel/cpu/simd/instantiate.h"

namespace deepwood {
namespace {

// What every CPU of the architecture has. On x86-64 that includes no byte permute.
struct Ops {
  using Arch = xsimd::default_arch;
  static constexpr size_t kFloatTable = 0;
  static constexpr size_t kDoubleTable = 0;
  static constexpr size_t kRankTable = 0;
  static constexpr size_t kWordTable = 0;
  static constexpr size_t kSearchedMarks = 0;
  static constexpr size_t kFanSlots = 0;
};

}  // namespace

constinit const Isa kBaseline = instantiate<Ops>("baseline");

}  // namespace deepwood
