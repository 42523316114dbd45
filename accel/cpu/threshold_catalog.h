#pragma once

#include <algorithm>
#include <cstdint>
#include <tuple>
#include <utility>
#include <vector>

#include "index/ruler.h"
#include "layout/model/tree.h"

namespace deepwood {

template <class Key>
struct SlotRuler {
  uint32_t slot;
  bool has_missing_left;  // in any split at one of its marks
  Ruler<Key> ruler;
};

// Gathers a model's thresholds into rulers: one for each slot, or several if it has many.
class ThresholdCatalog {
 public:
  static constexpr size_t kBytesPerSplit = 16;

  void reserve(size_t splits) { entries_.reserve(splits); }
  // `place` is the caller's own, and comes back from `finish`.
  void add(const Node& split, uint32_t place) {
    entries_.push_back({split.threshold, split.test, place});
  }

  // Calls found(place, ruler, mark, missing_left) for each split, in the order of the last three.
  template <class Key, class Found>
  std::vector<SlotRuler<Key>> finish(Found found) {
    std::ranges::sort(entries_, [](const Entry& a, const Entry& b) {
      return std::tuple(a.slot(), a.threshold, a.test) < std::tuple(b.slot(), b.threshold, b.test);
    });
    std::vector<SlotRuler<Key>> rulers;
    std::vector<Key> marks;
    bool has_missing_left = false;
    for (size_t i = 0; i < entries_.size(); ++i) {
      const Entry& entry = entries_[i];
      if (marks.empty() || marks.back() != entry.threshold) marks.push_back(entry.threshold);
      const bool missing_left = (entry.test & kMissingLeft) != 0;
      has_missing_left |= missing_left;
      found(entry.place, rulers.size(), marks.size() - 1, missing_left);
      const Entry* next = i + 1 < entries_.size() ? &entries_[i + 1] : nullptr;
      if (next == nullptr || next->slot() != entry.slot() ||
          (marks.size() == Ruler<Key>::kMaxMarks && next->threshold != entry.threshold)) {
        rulers.push_back({entry.slot(), std::exchange(has_missing_left, false), Ruler<Key>(marks)});
        marks.clear();
      }
    }
    entries_ = std::vector<Entry>();
    return rulers;
  }

 private:
  struct Entry {
    int64_t threshold;
    uint32_t test;
    uint32_t place;

    uint32_t slot() const { return test >> kSlotShift; }
  };

  std::vector<Entry> entries_;
};

}  // namespace deepwood
