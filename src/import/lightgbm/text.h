#pragma once

#include <algorithm>
#include <string_view>

namespace deepwood::lightgbm {

// Removes from `text` what comes before the first `separator`, and that too, and returns the
// former.
inline std::string_view take_until(std::string_view& text, char separator) {
  const size_t size = std::min(text.find(separator), text.size());
  const std::string_view first = text.substr(0, size);
  text.remove_prefix(std::min(size + 1, text.size()));
  return first;
}

// Calls `take` with each piece of `text` that is not empty.
template <class Take>
void for_each_word(std::string_view text, char separator, const Take& take) {
  while (!text.empty()) {
    if (const std::string_view word = take_until(text, separator); !word.empty()) take(word);
  }
}

}  // namespace deepwood::lightgbm
