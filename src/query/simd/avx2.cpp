#include "src/query/simd/shap_walk.h"

namespace deepwood {
namespace {

struct Lanes32 {
  using Reals [[gnu::vector_size(32)]] = double;
  using Keys [[gnu::vector_size(32)]] = int64_t;
  using Words [[gnu::vector_size(32)]] = uint64_t;
};

}  // namespace

void shap_avx2(const ShapPass& pass, const ShapSplit* splits, const ShapBlock& block,
               std::byte* scratch) {
  walk_shap_block<Lanes32>(pass, splits, block, scratch);
}

}  // namespace deepwood
