#include "accel/cpu/row_set_catalog.h"

#include <algorithm>

#include "accel/cpu/isa.h"

namespace deepwood {
namespace {

uint32_t class_of(const CategorySlot& slot, uint32_t code) {
  if (!slot.classes.empty()) return slot.classes[code];
  return 2 + (std::ranges::lower_bound(slot.codes, code) - slot.codes.begin());
}

// Returns how many codes the sets list in all.
size_t index_codes(const CategorySets& sets, CategorySlot& slot) {
  size_t listed = 0;
  size_t span = 0;
  for (const auto& [set, places] : sets) {
    listed += set.second.size();
    if (!set.second.empty()) span = std::max(span, set.second.back() + size_t{1});
  }
  if (span <= listed + 1024) {
    slot.classes.resize(span + 1);
    for (const auto& [set, places] : sets) {
      for (const uint32_t code : set.second) slot.classes[code] = 1;
    }
    for (uint32_t code = 0; code < span; ++code) {
      if (slot.classes[code] == 0) continue;
      slot.classes[code] = slot.class_count();
      slot.codes.push_back(code);
    }
  } else {
    slot.codes.reserve(listed);
    for (const auto& [set, places] : sets) {
      slot.codes.insert(slot.codes.end(), set.second.begin(), set.second.end());
    }
    std::ranges::sort(slot.codes);
    slot.codes.erase(std::unique(slot.codes.begin(), slot.codes.end()), slot.codes.end());
  }
  slot.codes.shrink_to_fit();
  return listed;
}

std::vector<uint32_t> classes_in(const CategorySlot& slot, const CategorySets::key_type& set) {
  const auto& [missing_left, codes] = set;
  std::vector<uint32_t> classes(missing_left ? 0 : 1, 1);
  classes.reserve(1 + codes.size());
  for (const uint32_t code : codes) classes.push_back(class_of(slot, code));
  return classes;
}

void add_union(const std::vector<uint32_t>& classes, CategorySlot& slot) {
  const bool inverts = 2 * classes.size() > slot.class_count();
  slot.unions.push_back(inverts ? 2 * (slot.class_count() - classes.size()) + 1
                                : 2 * classes.size());
  if (inverts) {
    for (uint32_t c = 0, next = 0; c < slot.class_count(); ++c) {
      next < classes.size() && classes[next] == c ? void(++next) : slot.unions.push_back(c);
    }
  } else {
    slot.unions.insert(slot.unions.end(), classes.begin(), classes.end());
  }
}

template <class Key>
void append_search_tree(const Ruler<Key>& ruler, std::vector<int32_t>& trees) {
  const size_t levels = std::bit_width(ruler.count);
  const size_t start = trees.size();
  trees.resize(start + (size_t{1} << levels), INT32_MAX);
  for (size_t above = 1; above <= ruler.count; ++above) {
    const size_t node = ((size_t{1} << levels) + above) >> (std::countr_zero(above) + 1);
    trees[start + node] = high_word(ruler.marks[above - 1]);
  }
}

// Gives the sets the cheaper form, and returns its cycles for a tile.
size_t plan_sets(const Isa& isa, const CategorySets& sets, CategorySlot& slot) {
  const size_t listed = index_codes(sets, slot);
  slot.unions.reserve(listed + 2 * sets.size());
  for (const auto& [set, places] : sets) add_union(classes_in(slot, set), slot);
  const size_t parts = kRowSetBytes / isa.register_bytes;
  const size_t by_unions = (slot.class_count() + slot.unions.size()) * parts + 15 * sets.size();
  const size_t tables = (sets.size() + 7) / 8;
  const size_t permutes = isa.register_bytes == 32 ? slot.table_size() / 16 : 1;
  const size_t by_members = tables * parts * (30 + 8 * permutes);
  if (slot.class_count() > isa.rank_table || by_unions <= by_members) {
    slot.unions.shrink_to_fit();
    return by_unions;
  }
  slot.unions = std::vector<uint32_t>();
  slot.members.resize(tables * slot.table_size());
  size_t number = 0;
  for (const auto& [set, places] : sets) {
    for (const uint32_t c : classes_in(slot, set)) {
      slot.members[number / 8 * slot.table_size() + c] |= 1 << number % 8;
    }
    ++number;
  }
  return by_members;
}

}  // namespace

void RowSetCatalog::add(const Tree& tree, const Node& split, uint32_t place) {
  if (!split.is_set()) return thresholds_.add(split, place);
  const std::span<const uint32_t> codes = tree.set(split);
  sets_[split.slot()][{split.missing_left(), {codes.begin(), codes.end()}}].push_back(place);
}

template <class Key>
double RowSetCatalog::finish(const Isa& isa, BitslicedProgram<Key>& program) {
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
    const Ruler<Key>& ruler = slot.ruler;
    program.search_tree_starts.push_back(program.search_trees.size());
    if (is_searched(ruler.count, isa.searched_marks)) {
      append_search_tree(ruler, program.search_trees);
      cycles += 500 + 4 * ruler.count;
    } else {
      cycles += 300 + std::min<size_t>(10 * sizeof(Key) * ruler.count, 900 + 500 * ruler.steps);
    }
  }
  program.search_trees.resize(program.search_trees.size() + 16);  // a permute loads a register
  program.search_trees.shrink_to_fit();

  for (const auto& [number, sets] : sets_) {
    CategorySlot& slot = program.categories.emplace_back();
    slot.slot = number;
    cycles += 1500 + plan_sets(isa, sets, slot);
    size_t row_set = program.row_sets;
    for (const auto& [set, places] : sets) {
      for (const uint32_t place : places) program.tests[place] = row_set * kRowSetBytes;
      ++row_set;
    }
    program.row_sets += std::max(sets.size(), slot.members.size() / slot.table_size() * 8);
    program.work_sets = std::max(program.work_sets, slot.class_count());
  }
  sets_.clear();
  return static_cast<double>(cycles);
}

template double RowSetCatalog::finish(const Isa&, BitslicedProgram<int32_t>&);
template double RowSetCatalog::finish(const Isa&, BitslicedProgram<int64_t>&);

}  // namespace deepwood
