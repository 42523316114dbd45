#include "io/base/size.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "io/base/error.h"

namespace deepwood {
namespace {

constexpr std::array<std::string_view, 5> kUnits = {"", "K", "M", "G", "T"};

}  // namespace

size_t parse_size(std::string_view text) {
  const char* end = text.data() + text.size();
  double number = 0;
  const auto [rest, error] = std::from_chars(text.data(), end, number, std::chars_format::fixed);
  std::string suffix(std::find_if(rest, end, [](char c) { return c != ' '; }), end);
  for (char& c : suffix) c = c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c;
  if (suffix.ends_with('B')) suffix.pop_back();
  if (suffix.size() == 2 && suffix.back() == 'I') suffix.pop_back();
  const auto* unit = std::ranges::find(kUnits, suffix);
  if (error != std::errc() || unit == kUnits.end() || !std::isfinite(number) || number < 0) {
    fail(ErrorKind::kInvalidArgument, "\"{}\" is not a size; write it like 512K, 64M or 2G", text);
  }
  const double bytes = std::ceil(std::ldexp(number, 10 * static_cast<int>(unit - kUnits.begin())));
  if (bytes >= 0x1p63) fail(ErrorKind::kInvalidArgument, "the size \"{}\" is too large", text);
  return static_cast<size_t>(bytes);
}

std::string format_size(size_t bytes) {
  size_t unit = 0;
  while (unit + 1 < kUnits.size() && bytes >= 1024 &&
         (unit == 0 || bytes % 1024 == 0 || bytes >= 100 * 1024)) {
    bytes = bytes / 1024 + (bytes % 1024 != 0);
    ++unit;
  }
  return fmt::format("{}{}", bytes, kUnits[unit]);
}

}  // namespace deepwood
