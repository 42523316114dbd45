#pragma once

#include <vector>

#include "layout/format/part.h"
#include "layout/write/dictionary.h"
#include "src/repo/module/inventory.h"
#include "src/repo/module/store.h"

namespace deepwood::repo {

// A pack that holds some of a new version's trees.
struct Lender {
  struct Lent {
    uint32_t tree = 0;  // its number in the new version
    StoredTree place;
    TreeEntry entry;  // as the pack has it
  };

  uint64_t number = 0;
  PackFacts facts;
  std::vector<Lent> trees;
  std::vector<Pages> pages;  // all that they need
  Part part;                 // with the numbering, but no place as yet

  // The bytes of those trees' cells and notes.
  uint64_t footprint() const;
};

// The packs that the model can borrow from, oldest first. Their dictionaries go into `dictionary`,
// and `memory` grows to hold them.
std::vector<Lender> find_lenders(const Store& store, const Inventory& model, Dictionary& dictionary,
                                 Reservation& memory);

}  // namespace deepwood::repo
