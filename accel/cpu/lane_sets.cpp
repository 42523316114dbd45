#include "accel/cpu/lane_sets.h"

#include <algorithm>
#include <utility>

namespace deepwood {
namespace {

constexpr size_t kBytesPerCategory = 192;  // in the map, and then in the program
// A list gives way to a bitmap once that is no larger than this for each of its bits.
constexpr size_t kBytesPerBit = 16;

}  // namespace

size_t LaneSets::memory_size() const {
  size_t bytes = memory_of(slots) + memory_of(categories) + memory_of(splits);
  for (const Splits& each : splits) bytes += 16 + memory_of(each.bitmap) + memory_of(each.bits);
  return bytes;
}

size_t LaneSetsBuilder::allowance(std::span<const TreeEntry> trees) {
  size_t codes = 0;
  for (const TreeEntry& tree : trees) codes += tree.set_codes;
  return codes * kBytesPerBit + std::min(codes * kBytesPerCategory, size_t{8} << 20);
}

void LaneSetsBuilder::add(const Tree& tree, const Node& split, uint32_t place, uint32_t lane) {
  const uint32_t bit = (place / 8 * kLanes + lane) * 8 + place % 8;
  const auto send_right = [&](int32_t key) {
    if (used_ > room_) return;
    const auto [found, is_new] = categories_.try_emplace(LaneSets::category(split.slot(), key));
    auto& [bitmap, bits] = found->second;
    if (!bitmap.empty()) return set_bit(bitmap.data(), bit);
    used_ += kBytesPerBit + (is_new ? kBytesPerCategory : 0);
    bits.push_back(bit);
    if (bits.size() * kBytesPerBit < blocks_ * sizeof(LaneBits)) return;
    bitmap.resize(blocks_);
    for (const uint32_t listed : std::exchange(bits, {})) set_bit(bitmap.data(), listed);
  };
  for (const uint32_t code : tree.set(split)) send_right(static_cast<int32_t>(code));
  if (!split.missing_left()) send_right(kMissingKey<int32_t>);
}

bool LaneSetsBuilder::finish(LaneSets& sets) {
  if (used_ > room_) return false;
  sets.blocks = categories_.empty() ? 0 : blocks_;
  sets.categories.reserve(categories_.size());
  sets.splits.reserve(categories_.size());
  for (const auto& [category, splits] : categories_) sets.categories.push_back(category);
  std::ranges::sort(sets.categories);
  for (const uint64_t category : sets.categories) {
    const auto slot = static_cast<uint32_t>(category >> 32);
    if (sets.slots.empty() || sets.slots.back() != slot) sets.slots.push_back(slot);
    sets.splits.push_back(std::move(categories_[category]));
  }
  categories_ = decltype(categories_)();
  return true;
}

}  // namespace deepwood
