#pragma once

#include <fast_float/fast_float.h>

#include <charconv>
#include <string_view>
#include <type_traits>

#include "io/base/error.h"

namespace deepwood {

// All of `text` as a T, whatever the locale. Throws kBadModel, naming `field`.
template <class T>
T parse_number(std::string_view text, std::string_view field) {
  const char* const end = text.data() + text.size();
  T value{};
  if constexpr (std::is_floating_point_v<T>) {
    // Out of range, the value is zero or infinite, as it is for the frameworks.
    const auto result = fast_float::from_chars(text.data(), end, value);
    if (result.ec != std::errc::invalid_argument && result.ptr == end) return value;
    fail(ErrorKind::kBadModel, "{}: \"{:.40}\" is not a number", field, text);
  } else {
    const auto result = std::from_chars(text.data(), end, value);
    if (result.ec == std::errc() && result.ptr == end) return value;
    fail(ErrorKind::kBadModel, "{}: \"{:.40}\" is not a whole number in range", field, text);
  }
}

}  // namespace deepwood
