#pragma once

#include <fast_float/fast_float.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

#include "src/rows/text.h"

// Numbers in text. Nothing here depends on the locale.
namespace deepwood {

// A whole number of up to eight digits, with no branch on its length or sign: in a column of short
// numbers those branches cost more than the digits do. It loads nine bytes, however short `text`
// is.
inline bool parse_short_integer(std::string_view text, double& value) {
  constexpr uint64_t kEachByte = 0x0101010101010101;
  const size_t sign = *text.data() == '-' ? 1 : 0;
  const size_t count = text.size() - sign;
  uint64_t digits = 0;
  std::memcpy(&digits, text.data() + sign, sizeof(digits));
  digits = (digits ^ '0' * kEachByte) << ((64 - 8 * count) % 64);
  const uint64_t above_nine = (digits | (digits + (0x80 - 10) * kEachByte)) & 0x80 * kEachByte;
  if ((above_nine | (count - 1) / 8) != 0) return false;
  // The first digit is the lowest byte. Join them into pairs, then fours, then all eight.
  digits = (digits * 10 + (digits >> 8)) & 0x00ff00ff00ff00ff;
  digits = (digits * 100 + (digits >> 16)) & 0x0000ffff0000ffff;
  const auto whole = static_cast<uint32_t>(digits * 10000 + (digits >> 32));
  value = std::bit_cast<double>(std::bit_cast<uint64_t>(static_cast<double>(whole)) | sign << 63);
  return true;
}

// The common case: all of `text`, which lies in an InputWindow, is a number as a program writes it.
inline bool parse_plain_number(std::string_view text, char decimal_mark, double& value) {
  if (parse_short_integer(text, value)) return true;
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
