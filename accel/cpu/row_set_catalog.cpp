#include "accel/cpu/row_set_catalog.h"

#include <algorithm>

namespace deepwood {
namespace {

uint32_t class_of(const CategorySlot& slot, uint32_t code) {
  return 2 + (std::ranges::lower_bound(slot.codes, code) - slot.codes.begin());
}

void index_codes(CategorySlot& slot) {
  std::ranges::sort(slot.codes);
  slot.codes.erase(std::unique(slot.codes.begin(), slot.codes.end()), slot.codes.end());
  slot.codes.shrink_to_fit();
  const size_t span = slot.codes.empty() ? 0 : slot.codes.back() + size_t{1};
  if (span > 16 * slot.codes.size() + 256) return;
  slot.classes.resize(span + 1);
  for (size_t i = 0; i < slot.codes.size(); ++i) slot.classes[slot.codes[i]] = 2 + i;
}

}  // namespace

void RowSetCatalog::add(const Tree& tree, const Node& split, uint32_t place) {
  if (!split.is_set()) return thresholds_.add(split, place);
  const std::span<const uint32_t> codes = tree.set(split);
  sets_[split.slot()][{split.missing_left(), {codes.begin(), codes.end()}}].push_back(place);
}

template <class Key>
double RowSetCatalog::finish(BitslicedProgram<Key>& program) {
  std::vector<HalfSpace>& spaces = program.half_spaces;
  program.rulers =
      thresholds_.finish<Key>([&](uint32_t place, size_t ruler, size_t mark, bool missing_left) {
        // Each table has 17 sets; the high nibble has a second table, without the missing rows.
        const HalfSpace space{
            static_cast<uint16_t>((mark / 16 + (missing_left ? 17 : 0)) * kRowSetBytes),
            static_cast<uint16_t>((mark % 16 + 1) * kRowSetBytes)};
        if (ruler == program.ruler_ends.size() || space.high != spaces.back().high ||
            space.low != spaces.back().low) {
          spaces.push_back(space);
        }
        program.ruler_ends.resize(ruler + 1);
        program.ruler_ends[ruler] = spaces.size();
        program.tests[place] = spaces.size() * kRowSetBytes;
      });
  program.row_sets = 1 + spaces.size();
  size_t cycles = 5 * spaces.size();
  for (const SlotRuler<Key>& slot : program.rulers) {
    cycles +=
        400 + std::min<size_t>(10 * sizeof(Key) * slot.ruler.count, 900 + 500 * slot.ruler.steps);
  }

  for (const auto& [number, sets] : sets_) {
    CategorySlot& slot = program.categories.emplace_back();
    slot.slot = number;
    for (const auto& [set, places] : sets) {
      slot.codes.insert(slot.codes.end(), set.second.begin(), set.second.end());
    }
    index_codes(slot);
    for (const auto& [set, places] : sets) {
      const auto& [missing_left, codes] = set;
      slot.unions.push_back(codes.size() + (missing_left ? 0 : 1));
      if (!missing_left) slot.unions.push_back(1);
      for (const uint32_t code : codes) slot.unions.push_back(class_of(slot, code));
      for (const uint32_t place : places) program.tests[place] = program.row_sets * kRowSetBytes;
      ++program.row_sets;
    }
    program.work_sets = std::max(program.work_sets, slot.codes.size() + 2);
    cycles += 1500 + 2 * slot.codes.size() + 2 * slot.unions.size() + 15 * sets.size();
  }
  sets_.clear();
  return static_cast<double>(cycles);
}

template double RowSetCatalog::finish(BitslicedProgram<int32_t>&);
template double RowSetCatalog::finish(BitslicedProgram<int64_t>&);

}  // namespace deepwood
