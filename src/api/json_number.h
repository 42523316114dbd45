#pragma once

#include <array>
#include <charconv>
#include <cmath>
#include <string>
#include <string_view>
#include <type_traits>

namespace deepwood {

// With the fewest digits that give it back. NaN is null, and infinity is too large a number.
template <class Number>
void put_json_number(std::string& out, Number number) {
  if constexpr (std::is_floating_point_v<Number>) {
    if (!std::isfinite(number)) {
      out += std::isnan(number) ? "null" : number > 0 ? "1e999" : "-1e999";
      return;
    }
  }
  std::array<char, 32> text;
  const std::string_view digits(text.data(), std::to_chars(text.begin(), text.end(), number).ptr);
  out += digits;
  // So that clients read every score as a real number, and -0 keeps its sign.
  if (std::is_floating_point_v<Number> && digits.find_first_of(".e") == digits.npos) out += ".0";
}

}  // namespace deepwood
