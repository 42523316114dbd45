#include "index/hilbert.h"

#include <gtest/gtest.h>

#include <cstdlib>
#include <random>
#include <vector>

namespace deepwood {
namespace {

using Coordinates = std::vector<uint16_t>;

TEST(Hilbert, IsABijectionWhoseStepsAreNeighbours) {
  for (uint32_t axes = 1; axes <= 8; ++axes) {
    for (uint32_t bits = 1; bits * axes <= std::max(12U, 2 * axes); ++bits) {
      std::vector<Coordinates> by_number(size_t{1} << bits * axes);
      for (size_t code = 0; code < by_number.size(); ++code) {
        Coordinates point(axes);
        for (size_t a = 0; a < axes; ++a) point[a] = code >> a * bits & ((1U << bits) - 1);
        Coordinates& place = by_number.at(hilbert_number(point, bits));
        ASSERT_TRUE(place.empty()) << axes << " axes of " << bits << " bits";
        place = point;
      }
      for (size_t n = 1; n < by_number.size(); ++n) {
        int distance = 0;
        for (size_t a = 0; a < axes; ++a)
          distance += std::abs(by_number[n][a] - by_number[n - 1][a]);
        ASSERT_EQ(distance, 1) << axes << " axes of " << bits << " bits, step " << n;
      }
    }
  }
}

TEST(Hilbert, AtFullWidthBothEndsOfEachStepAreNeighbours) {
  std::mt19937 random(1);
  for (const uint32_t axes : {2, 4, 5, 8}) {
    const uint32_t bits = std::min(16U, 64 / axes);
    for (int trial = 0; trial < 500; ++trial) {
      Coordinates point(axes);
      for (uint16_t& x : point) x = 1 + random() % ((1U << bits) - 2);
      const uint64_t number = hilbert_number(point, bits);
      int steps = 0;
      for (size_t move = 0; move < 2 * axes; ++move) {
        Coordinates beside = point;
        beside[move / 2] += move % 2 == 0 ? 1 : -1;
        const uint64_t other = hilbert_number(beside, bits);
        steps += other == number + 1 || other == number - 1 ? 1 : 0;
      }
      ASSERT_EQ(steps, 2);
    }
  }
}

}  // namespace
}  // namespace deepwood
