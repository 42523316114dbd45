// generate OUT.wood TREES SPLITS_PER_TREE COLUMNS MEMORY < float32 rows
// Streams a random forest through the builder. Prints, as JSON, the CPU time that went on making
// the trees, and the answers that a plain walk of them gives for the rows.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstdio>
#include <ctime>
#include <exception>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "src/api/pack.h"

namespace deepwood {
namespace {

// Cuts the unit cube into leaves of about equal volume. As with a continuous target, nearly every
// threshold and leaf value is distinct.
class TreeGrower {
 public:
  explicit TreeGrower(std::vector<uint32_t> slots)
      : slots_(std::move(slots)), box_(slots_.size(), {0.0F, 1.0F}) {}

  const SourceTree& next(uint32_t splits) {
    tree_.nodes.clear();
    tree_.nodes.reserve(2 * size_t{splits} + 1);
    grow(splits);
    return tree_;
  }

 private:
  double uniform() { return static_cast<double>(random_() >> 11) * 0x1p-53; }

  int32_t grow(uint32_t splits) {
    const auto at = static_cast<int32_t>(tree_.nodes.size());
    if (splits == 0) {
      tree_.nodes.push_back({.value = uniform(), .cover = 1, .id = static_cast<uint32_t>(at)});
      return at;
    }
    const size_t column = random_() % slots_.size();
    const double share = 0.25 + 0.5 * uniform();
    const auto [low, high] = box_[column];
    const auto cut = static_cast<float>(low + share * (high - low));
    const auto left_splits = static_cast<uint32_t>(share * splits);
    tree_.nodes.push_back({.slot = slots_[column], .value = cut});
    box_[column] = {low, cut};
    const int32_t left = grow(left_splits);
    box_[column] = {cut, high};
    const int32_t right = grow(splits - 1 - left_splits);
    box_[column] = {low, high};
    tree_.nodes[at].left = left;
    tree_.nodes[at].right = right;
    return at;
  }

  std::vector<uint32_t> slots_;
  std::vector<std::pair<float, float>> box_;
  std::mt19937_64 random_;
  SourceTree tree_;
};

double walk(const SourceTree& tree, const std::vector<float>& by_slot) {
  const SourceNode* node = tree.nodes.data();
  while (node->left >= 0) {
    node = &tree.nodes[by_slot[node->slot] <= node->value ? node->left : node->right];
  }
  return node->value;
}

// Each row's values, by slot.
std::vector<std::vector<float>> read_rows(const std::vector<uint32_t>& slots) {
  std::vector<std::vector<float>> rows;
  std::vector<float> row(slots.size());
  while (std::fread(row.data(), sizeof(float), row.size(), stdin) == row.size()) {
    std::vector<float>& by_slot = rows.emplace_back(row.size());
    for (size_t column = 0; column < row.size(); ++column) by_slot.at(slots[column]) = row[column];
  }
  return rows;
}

void generate(const std::string& path, size_t trees, uint32_t splits, uint32_t columns,
              size_t memory) {
  PackOptions options;
  options.memory = memory;
  Packer packer(path, options);
  Builder& builder = packer.builder();
  builder.begin_model(Precision::kFloat32);
  std::vector<uint32_t> slots(columns);
  for (uint32_t column = 0; column < columns; ++column) {
    slots[column] = builder.slot({column, column, SlotKind::kNumber, Precision::kFloat32, {}});
  }

  const std::vector<std::vector<float>> rows = read_rows(slots);
  std::vector<double> answers(rows.size());
  TreeGrower grower(slots);
  std::clock_t own_time = 0;
  for (size_t number = 0; number < trees; ++number) {
    const std::clock_t start = std::clock();
    const SourceTree& tree = grower.next(splits);
    for (size_t row = 0; row < rows.size(); ++row) answers[row] += walk(tree, rows[row]);
    own_time += std::clock() - start;
    builder.add_tree(tree);
  }

  Schema schema;
  schema.columns.resize(columns);
  schema.forests.push_back({Precision::kFloat64, {0.0}});
  builder.end_model(std::move(schema));
  packer.commit();
  fmt::print("{{\"own_seconds\": {}, \"answers\": [{}]}}\n",
             static_cast<double>(own_time) / CLOCKS_PER_SEC, fmt::join(answers, ", "));
}

}  // namespace
}  // namespace deepwood

int main(int argc, char** argv) {
  if (argc != 6) {
    std::fputs("usage: generate OUT.wood TREES SPLITS_PER_TREE COLUMNS MEMORY\n", stderr);
    return 2;
  }
  try {
    deepwood::generate(argv[1], std::stoul(argv[2]), std::stoul(argv[3]), std::stoul(argv[4]),
                       std::stoul(argv[5]));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "generate: %s\n", error.what());
    return 1;
  }
  return 0;
}
