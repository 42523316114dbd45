#include "src/query/simd/shap_walk.h"

namespace deepwood {
namespace {

struct Lanes64 {
  using Reals [[gnu::vector_size(64)]] = double;
  using Keys [[gnu::vector_size(64)]] = int64_t;
  using Words [[gnu::vector_size(64)]] = uint64_t;
};

}  // namespace

void shap_avx512(const ShapPass& pass, const ShapSplit* splits, const ShapBlock& block,
                 std::byte* scratch) {
  walk_shap_block<Lanes64>(pass, splits, block, scratch);
}

}  // namespace deepwood
