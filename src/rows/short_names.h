#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace deepwood {

// Finds most names of up to 32 bytes with one probe, no call and few branches. A name that is
// longer, or has lost its slot to another, is left to a full search.
class ShortNames {
 public:
  explicit ShortNames(std::span<const std::string> names) {
    if (names.empty()) return;
    names = names.first(std::min(names.size(), kMostNames));
    slots_.resize(std::bit_ceil(kSlotsPerName * names.size()));
    shift_ = 64 - std::countr_zero(slots_.size());
    packed_.resize(names.size());
    // Backwards, so that the first of two equal names wins.
    for (size_t code = names.size(); code-- > 0;) {
      if (!fits(names[code])) continue;
      packed_[code] = pack(names[code]);
      slots_[slot_of(packed_[code])] = static_cast<uint16_t>(code);
    }
  }

  std::optional<uint32_t> find(std::string_view name) const {
    if (slots_.empty() || !fits(name)) return std::nullopt;
    const Packed packed = pack(name);
    const uint32_t code = slots_[slot_of(packed)];
    return packed_[code] == packed ? std::optional(code) : std::nullopt;
  }

  size_t memory_size() const {
    return slots_.capacity() * sizeof(uint16_t) + packed_.capacity() * sizeof(Packed);
  }

 private:
  static constexpr size_t kMostNames = 8192;
  static constexpr size_t kSlotsPerName = 16;

  // Between them, the words hold every byte.
  struct Packed {
    std::array<uint64_t, 4> words{};
    size_t size = 0;

    bool operator==(const Packed& other) const {
      uint64_t differences = size ^ other.size;
      for (size_t i = 0; i < words.size(); ++i) differences |= words[i] ^ other.words[i];
      return differences == 0;
    }
  };

  static bool fits(std::string_view name) { return !name.empty() && name.size() <= 32; }

  // Four words that overlap, from the start of the name to its end.
  template <class Word>
  static Packed spread(std::string_view name) {
    const size_t last = name.size() - sizeof(Word);
    Packed packed{{}, name.size()};
    for (size_t i = 0; i < packed.words.size(); ++i) {
      Word word = 0;
      std::memcpy(&word, name.data() + std::min(i * sizeof word, last), sizeof word);
      packed.words[i] = word;
    }
    return packed;
  }

  // A branch on the length is often mispredicted, so most names take the same one.
  static Packed pack(std::string_view name) {
    if (name.size() > 16) return spread<uint64_t>(name);
    return name.size() >= 4 ? spread<uint32_t>(name) : spread<uint8_t>(name);
  }

  size_t slot_of(const Packed& packed) const {
    const auto& [a, b, c, d] = packed.words;
    return ((a + std::rotl(b, 13) + packed.size) * 0x9e3779b97f4a7c15 +
            (d + std::rotl(c, 29)) * 0xd6e8feb86659fd93) >>
           shift_;
  }

  std::vector<uint16_t> slots_;
  std::vector<Packed> packed_;  // by code
  int shift_ = 0;
};

}  // namespace deepwood
