#pragma once

#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "layout/write/cutter.h"

namespace deepwood {

// A cell that has no place in the file yet. Its header does not point to its notes.
struct EncodedCell {
  Buffer bytes;
  Buffer notes;
};

// Encodes the cells of one tree, each after those that it exits to.
class CellEncoder {
 public:
  // Both must outlive the encoder.
  CellEncoder(const Tree& tree, std::span<const uint16_t> places, Precision keys);

  EncodedCell encode(const CellPlan& plan);
  // Says where a cell went, so that its parent can exit to it.
  void placed(const CellPlan& plan, const Ref& ref);

 private:
  void append_split(const Node& node, const CellHeader& header, std::byte* out);
  uint32_t add_terminal(uint32_t node, const CellHeader& header);

  const Tree& tree_;
  std::span<const uint16_t> places_;
  Precision keys_;
  std::vector<bool> is_placed_;  // by node
  std::unordered_map<uint32_t, Ref> refs_;
  // Of the cell in hand.
  std::vector<uint32_t> nodes_;
  std::vector<Ref> exits_;
  std::vector<uint32_t> sets_;
  std::vector<uint32_t> own_leaves_;
  std::vector<uint32_t> all_leaves_;
};

}  // namespace deepwood
