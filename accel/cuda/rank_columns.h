#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "accel/cuda/kernels/shallow.h"
#include "index/ruler.h"

namespace deepwood::gpu {

// The columns of ranks that some trees need; see kernels/shallow.h.
template <class Key>
class RankColumns {
 public:
  static constexpr size_t kBytesPerSplit = 48;

  static size_t most_columns(size_t slots, size_t splits) {
    return std::min(splits, 2 * slots + splits / kMost);
  }
  // A tree that is one leaf looks at a rank too.
  static size_t words_for(size_t columns) { return std::max<size_t>((columns + 3) / 4, 1); }

  RankColumns() = default;
  explicit RankColumns(std::span<const Tree> trees) {
    std::vector<std::pair<uint32_t, Key>> tests;
    for (const Tree& tree : trees) {
      for (const Node& node : tree.nodes) {
        if (!node.is_leaf()) tests.emplace_back(node.test, node.threshold);
      }
    }
    std::ranges::sort(tests);
    tests.erase(std::unique(tests.begin(), tests.end()), tests.end());
    for (const auto& [test, threshold] : tests) {
      if (columns.empty() || columns.back().test != test || columns.back().count == kMost) {
        columns.push_back({test, static_cast<uint32_t>(thresholds.size()), 0});
      }
      ++columns.back().count;
      thresholds.push_back(threshold);
    }
    for (const RankColumn& column : columns) rulers_.emplace_back(thresholds_of(column));
    columns.resize(4 * words_for(columns.size()));
  }

  uint32_t words() const { return columns.size() / 4; }

  // As `goes_right` takes it.
  uint32_t split(const Node& node) const {
    const auto used = std::span(columns).first(rulers_.size());
    const auto column = std::ranges::partition_point(used, [&](const RankColumn& c) {
      return c.test != node.test ? c.test < node.test : thresholds_of(c).back() < node.threshold;
    });
    const std::span<const Key> own = thresholds_of(*column);
    const size_t place = std::ranges::lower_bound(own, node.threshold) - own.begin();
    return rank_offset(column - used.begin()) << 8 | place;
  }

  // What RankKeys does.
  void rank(const Key* keys, size_t slots, size_t rows, uint8_t* ranks) const {
    for (size_t first = 0; first < rows; first += kBlockThreads) {
      const size_t count = std::min<size_t>(kBlockThreads, rows - first);
      for (size_t c = 0; c < rulers_.size(); ++c) {
        const Key* in = keys + first * slots + (columns[c].test >> kSlotShift);
        uint8_t* out = ranks + first * columns.size() + rank_offset(c);
        const bool missing_left = (columns[c].test & kMissingLeft) != 0;
        for (size_t row = 0; row < count; ++row) {
          const Key key = in[row * slots];
          out[4 * row] = missing_left && key == kMissingKey<Key> ? 0 : rulers_[c].rank(key);
        }
      }
    }
  }

  std::vector<RankColumn> columns;  // padded with empty ones to whole words
  std::vector<Key> thresholds;

 private:
  static constexpr size_t kMost = Ruler<Key>::kMaxMarks;

  std::span<const Key> thresholds_of(const RankColumn& column) const {
    return std::span(thresholds).subspan(column.first, column.count);
  }

  std::vector<Ruler<Key>> rulers_;
};

}  // namespace deepwood::gpu
