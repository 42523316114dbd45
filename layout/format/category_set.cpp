#include "layout/format/category_set.h"

#include <bit>

#include "index/key.h"
#include "io/base/error.h"

namespace deepwood {
namespace {

size_t bitmap_words(std::span<const uint32_t> codes) {
  return codes.empty() ? 0 : codes.back() / 32 + 1;
}

// A bitmap is tested without a branch, which is worth some space.
bool is_list(std::span<const uint32_t> codes) { return bitmap_words(codes) > 2 * codes.size() + 8; }

}  // namespace

size_t set_words(std::span<const uint32_t> codes) {
  return 1 + (is_list(codes) ? codes.size() : bitmap_words(codes));
}

void append_set(std::span<const uint32_t> codes, std::vector<uint32_t>& words) {
  const size_t count = set_words(codes) - 1;
  words.push_back(count << 1 | (is_list(codes) ? 1 : 0));
  if (is_list(codes)) {
    words.insert(words.end(), codes.begin(), codes.end());
    return;
  }
  const size_t first = words.size();
  words.resize(first + count);
  for (const uint32_t code : codes) words[first + code / 32] |= 1U << code % 32;
}

void append_codes(const std::byte* set, size_t limit, std::vector<uint32_t>& sets) {
  const size_t start = sets.size();
  const auto add = [&](uint32_t code) {
    const bool ascends = sets.size() <= start + 1 || code > sets.back();
    if (sets.size() >= limit || !ascends || code >= static_cast<uint32_t>(kMissingKey<int32_t>)) {
      fail(ErrorKind::kDamaged, "a set of categories is malformed");
    }
    sets.push_back(code);
  };
  add(0);
  const auto head = load<uint32_t>(set);
  for (uint32_t w = 0; w < head >> 1; ++w) {
    auto word = load<uint32_t>(set, w + 1);
    if ((head & 1) != 0) {
      add(word);
    } else {
      for (; word != 0; word &= word - 1) add(32 * w + std::countr_zero(word));
    }
  }
  sets[start] = sets.size() - start - 1;
}

}  // namespace deepwood
