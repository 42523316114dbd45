#include "layout/model/exponential.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <numbers>

#include "io/base/vectors.h"

// The frameworks call the C library, whose result is within 0.511 units of the last place. Here it
// is found in vectors, to within 0.02 before rounding. Both then round alike unless it lies nearly
// halfway between two numbers, and those few values are left to the library.
namespace deepwood {
namespace {

constexpr int kStepBits = 7;
constexpr int kSteps = 1 << kStepBits;  // in each doubling
constexpr long double kStep = std::numbers::ln2_v<long double> / kSteps;
// Adding this rounds to an integer, and leaves that in the low bits.
constexpr double kRounder = 0x1.8p52;
// ln 2 / 128 in two parts. The first is short, so that its multiples are exact.
constexpr double kStepHigh = 0x1.62e42fep-8;
constexpr double kStepLow = 0x1.f473de6af278fp-37;
constexpr size_t kExpRun = 256;

// 2^(i / kSteps), as the sum of two doubles.
struct Powers {
  Powers() {
    for (int i = 0; i < kSteps; ++i) {
      const long double power = std::exp(i * kStep);
      high.at(i) = static_cast<double>(power);
      low.at(i) = static_cast<double>(power - high.at(i));
    }
  }

  std::array<double, kSteps> high{};
  std::array<double, kSteps> low{};
};

// Leaves a value as it is, and clears its `done`, where the library has to decide.
template <class Real, size_t kLanes>
DEEPWOOD_INLINE inline void exponentiate_lanes(const Powers& powers, double* values,
                                               int64_t* done) {
  using Doubles = typename VectorOf<double, kLanes>::Type;
  using Integers = typename VectorOf<int64_t, kLanes>::Type;
  using Bits = typename VectorOf<uint64_t, kLanes>::Type;
  using Reals = typename VectorOf<Real, kLanes>::Type;
  Doubles x;
  std::memcpy(&x, values, sizeof x);
  x = __builtin_convertvector(__builtin_convertvector(x, Reals), Doubles);
  const Doubles rounded = x * static_cast<double>(1 / kStep) + kRounder;
  const auto steps = __builtin_bit_cast(Bits, rounded);
  const Doubles r = x - (rounded - kRounder) * kStepHigh - (rounded - kRounder) * kStepLow;
  Doubles high;
  Doubles low;
#pragma GCC unroll 4
  for (size_t lane = 0; lane < kLanes; ++lane) {
    high[lane] = powers.high[steps[lane] % kSteps];
    low[lane] = powers.low[steps[lane] % kSteps];
  }
  const Doubles growth = r + r * r * ((1. / 2 + r * (1. / 6)) + r * r * (1. / 24 + r * (1. / 120)));
  const Doubles rest = low + high * growth;
  Doubles y = high + rest;
  Integers sure;
  if constexpr (sizeof(Real) == 8) {
    sure = (y + (rest - (y - high)) * 1.08 == y) & (x * x < 700 * 700);
  } else {
    const Doubles above =
        __builtin_convertvector(__builtin_convertvector(y * (1 + 0x1p-30), Reals), Doubles);
    y = __builtin_convertvector(__builtin_convertvector(y * (1 - 0x1p-30), Reals), Doubles);
    sure = (above == y) & (x * x < 80 * 80);
  }
  const Bits scaled = __builtin_bit_cast(Bits, y) + (steps >> kStepBits << 52);
  const Doubles result = sure ? __builtin_bit_cast(Doubles, scaled) : x;
  std::memcpy(values, &result, sizeof result);
  std::memcpy(done, &sure, sizeof sure);
}

}  // namespace

template <class Real>
void exponentiate(std::span<double> values) {
  while (values.size() >= 16) {
    static const Powers kPowers;
    const size_t count = std::min(values.size() / 4 * 4, kExpRun);
    std::array<int64_t, kExpRun> done;
    with_vectors([&](auto bytes) DEEPWOOD_INLINE {
      for (size_t i = 0; i < count; i += bytes / 8) {
        exponentiate_lanes<Real, bytes / 8>(kPowers, &values[i], &done[i]);
      }
    });
    std::array<uint16_t, kExpRun> left;
    size_t lefts = 0;
    for (size_t i = 0; i < count; ++i) {
      left[lefts] = i;
      lefts += 1 + done[i];
    }
    for (const size_t i : std::span(left.data(), lefts))
      values[i] = std::exp(static_cast<Real>(values[i]));
    values = values.subspan(count);
  }
  for (double& value : values) value = std::exp(static_cast<Real>(value));
}

template void exponentiate<float>(std::span<double>);
template void exponentiate<double>(std::span<double>);

}  // namespace deepwood
