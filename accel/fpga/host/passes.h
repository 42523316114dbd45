#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "accel/fpga/host/pieces.h"
#include "accel/fpga/host/processor.h"

namespace deepwood::fpga {

// The pieces that the engines hold at one time. Every engine that takes part has as many trees.
struct Pass {
  static constexpr uint32_t kIdle = UINT32_MAX;  // a tree of one step, whose leaf is ignored

  uint32_t trees = 0;
  uint32_t groups = 0;
  std::vector<uint32_t> pieces;    // tree by tree, then engine by engine: the order of the leaves
  std::vector<uint32_t> features;  // those in a row, ascending
  size_t node_words = 0;

  size_t row_words() const {
    return features.empty() ? 1 : (features.size() + kKeysInWord - 1) / kKeysInWord;
  }
};

// Places every piece once. If a row can hold all `feature_count` features, each pass has them all.
// Otherwise no piece may have more nodes than a row has features.
std::vector<Pass> plan_passes(std::span<const Piece> pieces, size_t feature_count,
                              const Shape& shape);

// Writes the pass's `node_words` words.
void write_nodes(const Pass& pass, std::span<const Piece> pieces, std::byte* out);

}  // namespace deepwood::fpga
