#pragma once

#include <algorithm>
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

// Finds most names of up to 16 bytes with one probe and no call. A name that is longer, or has lost
// its slot to another, is left to a full search.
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

  // Between them, the two ends hold every byte.
  struct Packed {
    uint64_t head = 0;
    uint64_t tail = 0;
    size_t size = 0;
    bool operator==(const Packed&) const = default;
  };

  static bool fits(std::string_view name) { return !name.empty() && name.size() <= 16; }

  template <class Word>
  static Packed ends(std::string_view name) {
    Word head = 0;
    Word tail = 0;
    std::memcpy(&head, name.data(), sizeof(Word));
    std::memcpy(&tail, name.data() + name.size() - sizeof(Word), sizeof(Word));
    return {head, tail, name.size()};
  }

  static Packed pack(std::string_view name) {
    if (name.size() >= 8) return ends<uint64_t>(name);
    if (name.size() >= 4) return ends<uint32_t>(name);
    return name.size() >= 2 ? ends<uint16_t>(name) : ends<uint8_t>(name);
  }

  size_t slot_of(const Packed& packed) const {
    return (packed.head * 0x9e3779b97f4a7c15 + packed.tail * 0xd6e8feb86659fd93) >> shift_;
  }

  std::vector<uint16_t> slots_;
  std::vector<Packed> packed_;  // by code
  int shift_ = 0;
};

}  // namespace deepwood
