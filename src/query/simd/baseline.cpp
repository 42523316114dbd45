#include "src/query/simd/shap_walk.h"

namespace deepwood {
namespace {

struct Lanes16 {
  using Reals [[gnu::vector_size(16)]] = double;
  using Keys [[gnu::vector_size(16)]] = int64_t;
  using Words [[gnu::vector_size(16)]] = uint64_t;
};

}  // namespace

void shap_baseline(const ShapPass& pass, const ShapSplit* splits, const ShapBlock& block,
                   std::byte* scratch) {
  walk_shap_block<Lanes16>(pass, splits, block, scratch);
}

}  // namespace deepwood
