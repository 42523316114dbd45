#pragma once

#include <cstddef>
#include <cstdint>

// TreeSHAP as an integral. If each feature is known with probability t, and an unknown one sends a
// row both ways in proportion to cover, the tree's expected value is a polynomial in t. A feature's
// Shapley value is the integral, from 0 to 1, of the derivative by that feature's own t. With d
// features on a path, (d + 1) / 2 Gauss-Legendre points give it exactly. At each point, every row
// does the same arithmetic at every split, so rows fill the lanes of a vector.
namespace deepwood {

// Splits come depth first, left before right.
struct ShapSplit {
  int64_t threshold;  // a key, or the set's position in ShapBlock::sets
  uint32_t test;      // as in Node
  uint32_t share;     // which of a sum's contributions it adds to
  // The nearest split above on the same feature: 2 * its level + the side taken, or
  // kNoEarlierSplit.
  uint32_t earlier;
  uint32_t inner;  // 1 if the left child is a split, plus 2 if the right is
  double cover;    // the product of the fractions that such splits let through
  double left_fraction;
  double values[2];  // of the children that are leaves
};

inline constexpr uint32_t kNoEarlierSplit = UINT32_MAX;
inline constexpr size_t kShapPoints = 8;

// One walk of one sum's part of a tree, at some of the points.
struct ShapPass {
  uint32_t first_split;
  uint32_t sum;
  uint32_t count;  // of points; the rest are padding
  double points[kShapPoints];
  double weights[kShapPoints];
};

inline constexpr size_t kWideBlock = 64;
inline constexpr size_t kNarrowBlock = 8;

// Some rows. Both arrays are aligned to 64, and have `stride` rows, which is one of the two above.
struct ShapBlock {
  const int64_t* keys;  // slot after slot
  double* shares;       // of the pass's sum, one after another
  size_t stride;
  size_t rows;
  const uint32_t* sets;
};

// For each level of a tree, and one more.
constexpr size_t shap_level_size(size_t stride) { return (2 * kShapPoints + 3) * 8 * stride + 192; }

// Adds to the block's shares. `scratch` is aligned to 64.
using ShapKernel = void(const ShapPass&, const ShapSplit*, const ShapBlock&, std::byte* scratch);

// Each is defined only for its own architecture.
ShapKernel shap_avx512;
ShapKernel shap_avx2;
ShapKernel shap_baseline;

}  // namespace deepwood
