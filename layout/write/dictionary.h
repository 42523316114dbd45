#pragma once

#include <cstdint>
#include <vector>

#include "layout/format/leaf_table.h"
#include "layout/model/tree.h"

namespace deepwood {

// Collects leaves that recur, as a fully grown forest's do, in the order of first sight. Its size
// is capped, so it does not grow with the model.
class Dictionary {
 public:
  static constexpr uint16_t kAbsent = UINT16_MAX;
  static constexpr size_t kMemory = size_t{3} << 19;

  Dictionary();

  // Sets each leaf's place in the dictionary, or kAbsent. A tree that would not be smaller for it
  // neither uses nor changes it.
  void place(const Tree& tree, std::vector<uint16_t>& places);

  // Takes in all of another dictionary, whose leaves are those of `other`, and sets their places.
  // If they do not all fit, it stays as it was and returns false.
  bool adopt(const Tree& other, std::vector<uint16_t>& places);

  size_t size() const { return buckets_used_.size(); }
  LeafFormat format() const { return format_; }
  Buffer encode() const;

 private:
  uint16_t find_or_add(const Tree& tree, uint32_t leaf);
  void truncate(size_t size);

  Tree leaves_;  // only its leaves
  LeafFormat format_ = LeafFormat::kFloat32;
  std::vector<uint16_t> buckets_;
  std::vector<uint32_t> buckets_used_;
};

}  // namespace deepwood
