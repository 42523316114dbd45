#pragma once

#include <fast_float/fast_float.h>

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>

#include "src/rows/text.h"

// Numbers in text. Nothing here depends on the locale.
namespace deepwood {

// The common case: all of `text` is a number, as a program writes it.
inline bool parse_plain_number(std::string_view text, char decimal_mark, double& value) {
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
