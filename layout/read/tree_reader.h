#pragma once

#include <cstddef>
#include <functional>

#include "layout/model/tree.h"
#include "layout/read/wood_file.h"

namespace deepwood {

enum class Notes : uint8_t { kSkip, kRead };

// What `read_trees` holds at most; the caller reserves it.
size_t memory_to_read_trees(const WoodFile& file, Notes notes);

// The node of a tree at which one of its cells starts.
struct CellRoot {
  uint32_t node = 0;
  Ref ref;
  Ref notes;
};

// Turns the file back into the trees that were packed, one at a time and in order. If `cells` is
// given, it lists each tree's while `take` runs.
void read_trees(const WoodFile& file, Notes notes, const std::function<void(const Tree&)>& take,
                std::vector<CellRoot>* cells = nullptr);

// The same for one tree, with its notes.
void read_tree(const WoodFile& file, size_t number, const std::function<void(const Tree&)>& take);

}  // namespace deepwood
