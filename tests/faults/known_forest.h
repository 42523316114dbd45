#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <string>
#include <vector>

#include "tests/support/packed_model.h"

namespace deepwood::test {

// A random model with its rows and margins at hand, so that a check can run while faults are on.
class KnownForest {
 public:
  static constexpr size_t kRows = 300;

  KnownForest(uint64_t seed, uint32_t trees, uint32_t leaves)
      : model_({.seed = seed,
                .trees = trees,
                .leaves = leaves,
                .shape = TreeShape::kIrregular,
                .numeric_columns = 24}) {}

  void pack(const std::string& path, uint32_t block_size = 4096, Layout layout = Layout::kBlockset,
            bool compress = false) const {
    PackOptions options;
    options.memory = size_t{64} << 20;
    options.block_size = block_size;
    options.layout = layout;
    options.compress = compress;
    test::pack(model_, path, options);
  }

  // Whether `model` gives the known margins for a run of the rows. It allocates nothing itself.
  bool agrees(const Model& model, size_t count = kRows, size_t first = 0) const {
    std::array<double, kRows> margins{};
    Request request;
    request.output = Output::kMargin;
    request.answers = margins.data();
    const size_t columns = model_.columns();
    const Matrix matrix{&rows_[first * columns], ValueType::kFloat64, columns,
                        static_cast<ptrdiff_t>(columns * sizeof(double)), sizeof(double)};
    model.predict({count, matrix}, request);
    return std::equal(margins.data(), margins.data() + count, &margins_[first]);
  }

  // The same for one row, a few or many, in turn.
  bool agrees_in_round(const Model& model, size_t round) const {
    const size_t count = std::array<size_t, 4>{1, 1, 9, kRows / 2}[round % 4];
    return agrees(model, count, round * 37 % (kRows - count));
  }

 private:
  RandomModel model_;
  std::vector<double> rows_ = model_.make_rows(kRows);
  std::vector<double> margins_ = model_.margins(rows_);
};

// Buffered by default, since the least budgets make very many reads.
inline std::shared_ptr<Context> context_of(size_t memory, size_t threads = 1,
                                           IoMode io = IoMode::kBuffered) {
  return std::make_shared<Context>(ContextOptions{memory, threads, io});
}

}  // namespace deepwood::test
