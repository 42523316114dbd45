#pragma once

#include <fast_float/fast_float.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

#include "src/rows/text.h"

// Numbers in text. Nothing here depends on the locale.
namespace deepwood {

// A sign and up to eight digits and marks, with no branch on length or sign: in a column of short
// numbers those branches cost fast_float more than the digits do. The result is the same, since one
// division of two exact doubles rounds correctly. It loads nine bytes, however short `text` is.
inline bool parse_short_number(std::string_view text, char decimal_mark, double& value) {
  constexpr uint64_t kEachByte = 0x0101010101010101;
  const size_t sign = *text.data() == '-' ? 1 : 0;
  const size_t count = text.size() - sign;
  if (count - 1 >= 8) return false;
  // The last digit goes to the highest byte, with zeros before the first.
  uint64_t digits = 0;
  std::memcpy(&digits, text.data() + sign, sizeof(digits));
  digits = (digits ^ '0' * kEachByte) << (64 - 8 * count);
  const uint64_t others = (digits | (digits + (0x80 - 10) * kEachByte)) & 0x80 * kEachByte;

  const auto signed_value = [sign](uint64_t bytes) {
    bytes = (bytes * 10 + (bytes >> 8)) & 0x00ff00ff00ff00ff;
    bytes = (bytes * 100 + (bytes >> 16)) & 0x0000ffff0000ffff;
    const double whole = static_cast<uint32_t>(bytes * 10000 + (bytes >> 32));
    return std::bit_cast<double>(std::bit_cast<uint64_t>(whole) | uint64_t{sign} << 63);
  };
  if (others == 0) {
    value = signed_value(digits);
    return true;
  }
  const int mark = std::countr_zero(others) / 8;
  const bool is_mark = static_cast<char>(digits >> 8 * mark ^ '0') == decimal_mark;
  if (!is_mark || (others & (others - 1)) != 0 || count == 1) return false;
  static constexpr std::array<double, 8> kScales = {1e7, 1e6, 1e5, 1e4, 1e3, 1e2, 1e1, 1};
  const uint64_t before = (others >> 7) - 1;
  value = signed_value((digits & before) << 8 | (digits & ~before << 8)) / kScales[mark];
  return true;
}

// The common case: all of `text`, which lies in an InputWindow, is a number as a program writes it.
[[gnu::always_inline]] inline bool parse_plain_number(std::string_view text, char decimal_mark,
                                                      double& value) {
  if (parse_short_number(text, decimal_mark, value)) return true;
  const char* const end = text.data() + text.size();
  const auto result = fast_float::from_chars_advanced(
      text.data(), end, value, fast_float::parse_options(fast_float::general, decimal_mark));
  // A number out of range has become infinity or zero, as in the frameworks' own readers.
  return result.ptr == end && result.ec != std::errc::invalid_argument;
}

// As `text_to_number`, with either decimal mark.
inline std::optional<double> parse_number(std::string_view text, char decimal_mark = '.') {
  if (decimal_mark == '.') return text_to_number(text);
  if (text.find('.') != text.npos) return std::nullopt;
  std::string with_point(text);
  std::ranges::replace(with_point, decimal_mark, '.');
  return text_to_number(with_point);
}

}  // namespace deepwood
