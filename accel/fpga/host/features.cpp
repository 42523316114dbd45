#include "accel/fpga/host/features.h"

#include <algorithm>
#include <utility>

namespace deepwood::fpga {
namespace {

// Rows whose keys stay in the cache while each feature goes through them.
constexpr size_t kTileRows = 256;

}  // namespace

// Without branches, which categories would make unpredictable.
uint32_t Features::Scale::rank_of_mark(int64_t mark) const {
  size_t at = 0;
  for (size_t left = marks.size(); left > 1; left -= left / 2) {
    at += marks[at + left / 2] <= mark ? left / 2 : 0;
  }
  return marks[at] == mark ? at : marks.size();
}

Features::Features(const Schema& schema, std::span<const Tree> trees) : precision_(schema.keys) {
  std::vector<std::pair<uint32_t, int64_t>> all;
  for (const Tree& tree : trees) {
    for (const Node& node : tree.nodes) {
      if (node.is_leaf()) continue;
      if (node.is_set()) {
        for (const uint32_t code : tree.set(node)) all.emplace_back(node.slot(), code);
        if (tree.set(node).empty()) all.emplace_back(node.slot(), 0);  // it still tests for missing
      } else {
        all.emplace_back(node.slot(), node.threshold);
      }
    }
  }
  std::sort(all.begin(), all.end());
  all.erase(std::unique(all.begin(), all.end()), all.end());
  for (const auto& [slot, mark] : all) {
    if (scales_.empty() || scales_.back().slot != slot) scales_.push_back({slot, 0, {}});
    scales_.back().marks.push_back(mark);
  }
  for (uint32_t s = 0; s < scales_.size(); ++s) {
    Scale& scale = scales_[s];
    scale.first_feature = features_.size();
    for (uint32_t first = 0; first < scale.marks.size(); first += kMaxMarks) {
      features_.push_back({s, first, {}});
      if (schema.slots[scale.slot].is_categorical()) continue;
      const auto run = std::span(scale.marks)
                           .subspan(first, std::min<size_t>(kMaxMarks, scale.marks.size() - first));
      auto& ruler = features_.back().ruler;
      if (precision_ == Precision::kFloat32) {
        ruler.emplace<Ruler<int32_t, uint16_t>>(std::vector<int32_t>(run.begin(), run.end()));
      } else {
        ruler.emplace<Ruler<int64_t, uint16_t>>(run);
      }
    }
  }
}

const Features::Scale& Features::scale(uint32_t slot) const {
  return *std::ranges::lower_bound(scales_, slot, {}, &Scale::slot);
}

void Features::write_keys(const KeyBlock& keys, size_t rows, std::span<const uint32_t> chosen,
                          uint16_t* out, size_t stride) const {
  if (precision_ == Precision::kFloat32) {
    write<int32_t>(keys, rows, chosen, out, stride);
  } else {
    write<int64_t>(keys, rows, chosen, out, stride);
  }
}

template <class Key>
void Features::write(const KeyBlock& keys, size_t rows, std::span<const uint32_t> chosen,
                     uint16_t* out, size_t stride) const {
  for (size_t first = 0; first < rows; first += kTileRows) {
    const size_t end = std::min(rows, first + kTileRows);
    for (size_t i = 0; i < chosen.size(); ++i) {
      const Feature& feature = features_[chosen[i]];
      const Scale& scale = scales_[feature.scale];
      const Key* column = static_cast<const Key*>(keys.keys) + scale.slot * keys.slot_stride;
      const auto fill = [&](const auto& rank) {
        for (size_t row = first; row < end; ++row) {
          const Key key = column[row * keys.row_stride];
          out[row * stride + i] = rank(key) | (key == kMissingKey<Key> ? map::MISSING_KEY : 0);
        }
      };
      if (const auto* ruler = std::get_if<Ruler<Key, uint16_t>>(&feature.ruler)) {
        fill([&](Key key) { return ruler->rank(key); });
      } else {
        const uint32_t least = feature.first_rank;
        fill([&](Key key) {
          return std::clamp(scale.rank_of_mark(key), least, least + kMaxMarks) - least;
        });
      }
    }
  }
}

}  // namespace deepwood::fpga
