#include "layout/model/exponential.h"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <random>
#include <vector>

#include "tests/support/recipes.h"

namespace deepwood::test {
namespace {

template <class Real>
void expect_the_library_s_exponentials() {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  std::vector<double> values = {0.0,          -0.0,  kInfinity, -kInfinity,
                                std::nan(""), 1e300, -1e300,    1e-310};
  std::mt19937_64 random(1);
  for (const double reach : {1e-9, 0.01, 1.0, 20.0, 110.0, 760.0}) {
    std::uniform_real_distribution<double> pick(-reach, reach);
    for (int i = 0; i < 100'001; ++i) values.push_back(pick(random));
  }
  std::vector<double> expected = values;
  for (double& value : expected) value = std::exp(static_cast<Real>(value));
  exponentiate<Real>(values);
  EXPECT_TRUE(same_bits(values, expected));
}

TEST(Exponential, FloatsHaveTheLibrarysBits) { expect_the_library_s_exponentials<float>(); }
TEST(Exponential, DoublesHaveTheLibrarysBits) { expect_the_library_s_exponentials<double>(); }

}  // namespace
}  // namespace deepwood::test
