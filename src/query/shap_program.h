#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "layout/read/wood_file.h"
#include "src/query/shap_kernel.h"

namespace deepwood {

// Who takes part in a model's SHAP values, and where each one's share goes. The players are the
// forest's own features, such as one output of a one-hot encoder, or a combination that CatBoost
// counts. Those that read the same columns have one share, which these columns divide equally.
struct Players {
  explicit Players(const Schema& schema);

  // The player that a split tests.
  uint32_t of(const Tree& tree, const Node& node) const;

  size_t count = 0;
  std::vector<std::vector<uint32_t>> by_slot;  // its own, then one for each of Slot::hot_features
  std::vector<uint32_t> share_of;              // by slot
  std::vector<std::vector<uint32_t>> columns;  // by share
};

// Some trees, as the kernel takes them.
struct ShapProgram {
  std::vector<ShapPass> passes;
  std::vector<ShapSplit> splits;
  std::vector<uint32_t> sets;

  size_t size() const {
    return passes.size() * sizeof(ShapPass) + splits.size() * sizeof(ShapSplit) + sets.size() * 4;
  }
};

// The most splits on a path of any tree, as the directory has it.
size_t greatest_depth(const WoodFile& file);

// What `compile_shap` holds at most.
size_t memory_to_compile_shap(const WoodFile& file);

// Reads every tree, and hands them over in programs that fit the CPU's cache, or that hold one sum
// of one tree. Returns what each sum is expected to gain. Throws kUnsupported if a tree has no
// cover; leaves must not be linear.
std::vector<double> compile_shap(const WoodFile& file, const Players& players,
                                 const std::function<void(const ShapProgram&)>& take);

}  // namespace deepwood
