#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <variant>
#include <vector>

#include "forest_map.h"
#include "index/ruler.h"
#include "layout/model/key_block.h"
#include "layout/model/tree.h"

namespace deepwood::fpga {

// The engines' 16-bit keys. A slot's marks are the thresholds, or the codes in sets, that the model
// has in it. A number's rank is the count of marks below it. A category's is its place among the
// marks, or their count if it is none of them. Neither loses anything that a split could tell
// apart.
//
// A feature covers kMaxMarks ranks of one slot, and its key is the rank, clamped to those.
class Features {
 public:
  static constexpr uint32_t kMaxMarks = map::MISSING_KEY - 31;  // whole masks
  // While it is built, for each threshold or code that the trees mention.
  static constexpr size_t kBytesPerMark = 64;

  Features(const Schema& schema, std::span<const Tree> trees);

  size_t count() const { return features_.size(); }

  // A slot that some tree tests.
  struct Scale {
    uint32_t slot = 0;
    uint32_t first_feature = 0;
    std::vector<int64_t> marks;

    uint32_t rank_of_mark(int64_t mark) const;
    uint32_t feature(uint32_t rank) const { return first_feature + rank / kMaxMarks; }
    static uint32_t key(uint32_t rank) { return rank % kMaxMarks; }
  };
  const Scale& scale(uint32_t slot) const;

  // Writes key i of each row from feature `chosen[i]`. Rows of `out` are `stride` keys apart.
  void write_keys(const KeyBlock& keys, size_t rows, std::span<const uint32_t> chosen,
                  uint16_t* out, size_t stride) const;

 private:
  struct Feature {
    uint32_t scale;
    uint32_t first_rank;
    // None for categories.
    std::variant<std::monostate, Ruler<int32_t, uint16_t>, Ruler<int64_t, uint16_t>> ruler;
  };

  template <class Key>
  void write(const KeyBlock& keys, size_t rows, std::span<const uint32_t> chosen, uint16_t* out,
             size_t stride) const;

  Precision precision_;
  std::vector<Scale> scales_;  // by slot
  std::vector<Feature> features_;
};

}  // namespace deepwood::fpga
