#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "layout/model/builder.h"
#include "src/import/charged.h"

namespace deepwood {

// The codes of TreeEnsemble, and one more.
enum class OnnxMode : uint8_t { kLeq, kLt, kGte, kGt, kEq, kNeq, kMember, kLeaf };

struct OnnxWeight {
  uint32_t target = 0;
  double value = 0;
};

struct OnnxTreeNode {
  OnnxMode mode = OnnxMode::kLeaf;
  bool missing_is_true = false;
  uint32_t feature = 0;
  uint32_t if_true = 0;  // both are positions among the nodes
  uint32_t if_false = 0;
  uint32_t begin = 0;  // a run of weights in a leaf, or else of members
  uint32_t count = 0;
  uint32_t id = 0;
  double value = 0;  // a split's threshold, or a leaf's cover
};

// One tree or several, in the form that all three operators come to. Positions are in range, but
// nodes may be shared.
struct OnnxTrees {
  explicit OnnxTrees(Budget& budget)
      : nodes(budget, "the tree being read"),
        weights(budget, "the tree being read"),
        members(budget, "the tree being read") {}

  ChargedVector<OnnxTreeNode> nodes;
  ChargedVector<OnnxWeight> weights;
  ChargedVector<double> members;
};

// Hands ONNX's trees to the builder.
class OnnxTreeConverter {
 public:
  OnnxTreeConverter(ModelSink& builder, Precision keys);

  // Every value that any tree matches exactly must be noted before the first tree is added.
  void note_member(uint32_t feature, double value);
  void add(const OnnxTrees& trees, std::span<const uint32_t> roots);

  size_t tree_count() const { return tree_count_; }
  // One past the last feature that a split has tested.
  size_t feature_count() const { return feature_count_; }

 private:
  struct Visit {
    uint32_t from;
    uint32_t depth;
  };
  struct Members {
    std::vector<double> values;
    size_t sorted = 0;  // how many of them are
    std::optional<uint32_t> slot;

    void sort();
  };

  void convert(const OnnxTrees& trees, uint32_t root);
  void convert_split(const OnnxTrees& trees, size_t index);
  // Returns the nodes that follow a match and a miss.
  std::pair<uint32_t, uint32_t> convert_set(const OnnxTrees& trees, uint32_t from,
                                            SourceNode& split);
  void convert_leaves(const OnnxTrees& trees);
  void spend(size_t steps);

  ModelSink& builder_;
  Precision keys_;
  TreeBuffer tree_;
  ChargedVector<Visit> visits_;  // by node of `tree_`
  std::map<uint32_t, uint32_t> number_slots_;
  std::map<uint32_t, Members> members_;
  Reservation member_memory_;
  size_t member_bytes_ = 0;
  uint64_t allowance_ = uint64_t{1} << 20;  // of steps, against shared nodes that multiply
  size_t tree_count_ = 0;
  size_t feature_count_ = 0;
};

}  // namespace deepwood
