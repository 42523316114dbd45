#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "src/api/pack.h"
#include "src/engine/model.h"

namespace deepwood::test {

// Complete trees of a chosen size, with rows whose margins are known without the engine.
class KnownForest {
 public:
  static constexpr size_t kColumns = 5;
  static constexpr size_t kRows = 300;

  KnownForest(uint32_t seed, size_t trees, int depth) : trees_(trees), margins_(kRows) {
    std::mt19937 random(seed);
    std::uniform_real_distribution<float> uniform;
    for (size_t i = 0; i < kRows * kColumns; ++i) values_.push_back(uniform(random));
    for (SourceTree& tree : trees_) {
      for (int32_t i = 0; i < (2 << depth) - 1; ++i) {
        SourceNode& node = tree.nodes.emplace_back();
        node.value = uniform(random);
        node.id = i;
        if (i >= (1 << depth) - 1) continue;
        node.left = 2 * i + 1;
        node.right = 2 * i + 2;
        node.slot = random() % kColumns;
      }
      for (size_t row = 0; row < kRows; ++row) {
        const SourceNode* node = tree.nodes.data();
        while (node->left >= 0) {
          const bool left = values_[row * kColumns + node->slot] <= node->value;
          node = &tree.nodes[left ? node->left : node->right];
        }
        margins_[row] += node->value;
      }
    }
  }

  void pack(const std::string& path, uint32_t block_size = 4096, bool compress = false) const {
    PackOptions options;
    options.memory = size_t{64} << 20;
    options.block_size = block_size;
    options.compress = compress;
    Packer packer(path, options);
    Builder& builder = packer.builder();
    builder.begin_model(Precision::kFloat32);
    for (uint32_t column = 0; column < kColumns; ++column) {
      builder.slot({column, column, SlotKind::kNumber, Precision::kFloat32, {}, 0});
    }
    for (const SourceTree& tree : trees_) builder.add_tree(tree);
    Schema schema;
    schema.columns.resize(kColumns);
    schema.forests.emplace_back().base.push_back(0);
    builder.end_model(std::move(schema));
    packer.commit();
  }

  // Whether `model` gives the known margins for a run of the rows. It allocates nothing itself.
  bool agrees(const Model& model, size_t count = kRows, size_t first = 0) const {
    std::array<double, kRows> margins{};
    Request request;
    request.output = Output::kMargin;
    request.answers = margins.data();
    const Matrix matrix{&values_[first * kColumns], ValueType::kFloat32, kColumns,
                        kColumns * sizeof(float), sizeof(float)};
    model.predict({count, matrix}, request);
    return std::equal(margins.data(), margins.data() + count, &margins_[first]);
  }

  // The same for one row, a few or many, in turn.
  bool agrees_in_round(const Model& model, size_t round) const {
    const size_t count = std::array<size_t, 4>{1, 1, 9, kRows / 2}[round % 4];
    return agrees(model, count, round * 37 % (kRows - count));
  }

 private:
  std::vector<SourceTree> trees_;
  std::vector<float> values_;
  std::vector<double> margins_;
};

// Buffered by default, since the least budgets make very many reads.
inline std::shared_ptr<Context> context_of(size_t memory, size_t threads = 1,
                                           IoMode io = IoMode::kBuffered) {
  return std::make_shared<Context>(ContextOptions{memory, threads, io});
}

}  // namespace deepwood::test
