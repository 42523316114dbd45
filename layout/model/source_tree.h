#pragma once

#include <cstdint>
#include <vector>

namespace deepwood {

enum class LeafKind : uint8_t {
  kScalar,  // one value, for the sum at `output`
  kVector,  // a value for each of `width` sums, from `output` on
  kLinear,  // a constant plus coefficients times input values
  kCount
};

// When a row that is not missing goes left.
enum class Test : uint8_t { kLess, kLessOrEqual, kInSet, kNotInSet };

struct SourceNode {
  int32_t left = -1;  // negative in a leaf
  int32_t right = -1;
  uint32_t slot = 0;  // from Builder::slot
  Test test = Test::kLessOrEqual;
  bool missing_left = false;
  // A split's threshold, a scalar leaf's value, or a linear leaf's when an input of it is missing.
  double value = 0;
  double cover = 0;  // of a leaf: the training rows or weight that reached it; 0 if unknown
  uint32_t id = 0;   // of a leaf: the framework's number for it
  // A run of `categories` (a set), of `values` (a vector leaf), or of `values` and `columns` (a
  // linear leaf, whose first entry is the constant and has no column).
  uint32_t begin = 0;
  uint32_t count = 0;
};

// A tree as an importer hands it over: unchecked, in any order, with node 0 as its root. Nodes
// that the root does not reach are ignored.
struct SourceTree {
  std::vector<SourceNode> nodes;
  std::vector<uint32_t> categories;  // codes below 2^31, in any order
  std::vector<double> values;
  std::vector<uint32_t> columns;  // parallel to `values`, in a linear tree
  LeafKind leaf_kind = LeafKind::kScalar;
  uint32_t forest = 0;  // never less than the tree before
  uint32_t output = 0;  // within the forest
  uint32_t width = 1;
  double weight = 1;  // multiplies each leaf, in the type of the sum
};

}  // namespace deepwood
