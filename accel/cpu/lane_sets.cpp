#include "accel/cpu/lane_sets.h"

#include <algorithm>

namespace deepwood {
namespace {

constexpr size_t kBytesPerBlock = 192;  // in the map, and then in the program
constexpr size_t kBytesPerCategory = 192;

}  // namespace

size_t LaneSets::memory_size() const {
  return memory_of(slots) + memory_of(categories) + memory_of(starts) + memory_of(blocks) +
         memory_of(bits);
}

size_t LaneSetsBuilder::allowance(std::span<const TreeEntry> trees) {
  size_t codes = 0;
  for (const TreeEntry& tree : trees) codes += tree.set_codes;
  const size_t worst = codes * (kBytesPerBlock + kBytesPerCategory);
  return std::min(worst, 8 * codes + (size_t{8} << 20)) + 64;
}

void LaneSetsBuilder::add(const Tree& tree, const Node& split, uint32_t place, uint32_t lane) {
  const auto send_right = [&](int32_t key) {
    if (full_) return;
    auto& blocks = categories_[LaneSets::category(split.slot(), key)];
    const auto [block, is_new] = blocks.try_emplace(place / 8);
    block->second[lane] |= 1 << place % 8;
    const size_t bytes =
        !is_new ? 0 : kBytesPerBlock + (blocks.size() == 1 ? kBytesPerCategory : 0);
    full_ = bytes > room_;
    room_ -= std::min(room_, bytes);
  };
  for (const uint32_t code : tree.set(split)) send_right(static_cast<int32_t>(code));
  if (!split.missing_left()) send_right(kMissingKey<int32_t>);
}

bool LaneSetsBuilder::finish(LaneSets& sets) {
  if (full_) return false;
  size_t entries = 1;
  for (const auto& [category, blocks] : categories_) entries += blocks.size() + 1;
  sets.categories.reserve(categories_.size());
  sets.starts.reserve(categories_.size());
  sets.blocks.assign(entries, UINT32_MAX);
  sets.bits.resize(entries - 1);
  uint32_t at = 0;
  for (const auto& [category, blocks] : categories_) {
    if (sets.slots.empty() || sets.slots.back() != category >> 32)
      sets.slots.push_back(category >> 32);
    sets.categories.push_back(category);
    sets.starts.push_back(at);
    for (const auto& [block, lanes] : blocks) {
      std::ranges::copy(lanes, sets.bits[at].lanes);
      sets.blocks[at++] = block;
    }
    ++at;
  }
  categories_.clear();
  return true;
}

}  // namespace deepwood
