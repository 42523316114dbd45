#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <random>
#include <string>

#include "src/rows/files/numbers.h"

namespace deepwood {
namespace {

TEST(ShortNumbers, AreExactlyWhatFastFloatReads) {
  constexpr std::string_view kBytes = "00123456789123456789..,--e/: \xb1\xff";
  std::mt19937 random(1);
  size_t taken = 0;
  for (int round = 0; round < 200'000; ++round) {
    std::string padded(24, ' ');
    for (char& byte : padded) byte = kBytes[random() % kBytes.size()];
    const std::string_view text(padded.data(), random() % 11);
    const char mark = round % 2 == 0 ? '.' : ',';
    double value = 0;
    if (!parse_short_number(text, mark, value)) continue;
    ++taken;
    const std::optional<double> expected = parse_number(text, mark);
    ASSERT_FALSE(text.empty());
    ASSERT_EQ(std::bit_cast<uint64_t>(value), std::bit_cast<uint64_t>(expected.value_or(NAN)))
        << text;
  }
  EXPECT_GT(taken, 20'000U);
}

}  // namespace
}  // namespace deepwood
