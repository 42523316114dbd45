#include "src/rows/text.h"

#include <fast_float/fast_float.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

namespace deepwood {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

bool is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

char lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

bool is_word(std::string_view text, std::string_view word) {
  return std::ranges::equal(text, word, {}, lower);
}

}  // namespace

std::string_view trimmed(std::string_view text) {
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

std::string folded(std::string_view text) {
  std::string result(trimmed(text));
  std::ranges::transform(result, result.begin(), lower);
  return result;
}

bool means_missing(std::string_view text) {
  static constexpr std::array<std::string_view, 9> kWords = {"",    "na",   "nan",  "null", "none",
                                                             "n/a", "#n/a", "<na>", "\\n"};
  text = trimmed(text);
  return std::ranges::any_of(kWords, [&](std::string_view word) { return is_word(text, word); });
}

std::optional<double> text_to_number(std::string_view text) {
  text = trimmed(text);
  const char* begin = text.data();
  const char* end = begin + text.size();
  if (text.size() > 1 && text[0] == '+' && text[1] != '-') ++begin;
  double value = 0;
  const auto parsed = fast_float::from_chars(begin, end, value);
  // Out of range is no fault: the value is then infinity or zero, as it is in the frameworks.
  if (parsed.ptr == end && parsed.ec != std::errc::invalid_argument) {
    return std::isnan(value) ? kNan : value;
  }
  if (means_missing(text)) return kNan;
  if (is_word(text, "true")) return 1;
  if (is_word(text, "false")) return 0;
  return std::nullopt;
}

std::string quoted_text(std::string_view text) {
  constexpr size_t kLongest = 80;
  return fmt::format("{:?}{}", text.substr(0, kLongest), text.size() > kLongest ? "..." : "");
}

}  // namespace deepwood
