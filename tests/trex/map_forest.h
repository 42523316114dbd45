#pragma once

#include <array>
#include <random>
#include <string>
#include <vector>

#include "tests/support/packed_model.h"

namespace deepwood::test {

// Trees that each divide the unit cube in their own way, as a fully grown forest's do.
struct MapForest {
  uint32_t trees = 48;
  uint32_t leaves = 6000;
  uint32_t columns = 2;

  void build(Builder& builder) const {
    std::mt19937 random(1);
    const auto share = [&] { return 0.25F + 0.5F * static_cast<float>(random() % 1024) / 1024; };
    builder.begin_model(Precision::kFloat32);
    std::vector<uint32_t> slots;
    for (uint32_t c = 0; c < columns; ++c)
      slots.push_back(builder.slot(
          {.source = c, .feature = c, .rounding = Precision::kFloat32, .members = {}}));
    for (uint32_t t = 0; t < trees; ++t) {
      SourceTree tree;
      tree.nodes.resize(2 * leaves - 1);
      std::vector<std::array<float, 2>> sides(columns, {0, 1});
      int32_t next = 1;
      const auto grow = [&](const auto& self, int32_t at, uint32_t count) -> void {
        SourceNode& node = tree.nodes[at];
        if (count == 1) {
          node = {.value = share() + static_cast<float>(at),
                  .cover = 1,
                  .id = static_cast<uint32_t>(at)};
          return;
        }
        const uint32_t column = random() % columns;
        const auto [low, high] = sides[column];
        const float part = share();
        const float cut = low + part * (high - low);
        const auto left = std::max<uint32_t>(static_cast<uint32_t>(part * count), 1);
        node = {.left = next,
                .right = next + 1,
                .slot = slots[column],
                .missing_left = at % 3 == 0,
                .value = cut};
        next += 2;
        sides[column] = {low, cut};
        self(self, node.left, left);
        sides[column] = {cut, high};
        self(self, node.right, count - left);
        sides[column] = {low, high};
      };
      grow(grow, 0, leaves);
      builder.add_tree(tree);
    }
    Schema schema;
    schema.columns.resize(columns);
    schema.forests.push_back({Precision::kFloat64, {0}});
    builder.end_model(schema);
  }

  void pack(const std::string& path, const PackOptions& options) const {
    Packer packer(path, options);
    build(packer.builder());
    packer.commit();
  }

  std::vector<double> rows(size_t count, uint32_t seed = 1) const {
    std::mt19937 random(seed);
    std::vector<double> values(count * columns);
    for (double& value : values) value = random() * 0x1p-32;
    return values;
  }
};

inline PackOptions packed_as(std::optional<Layout> layout, size_t memory = 0) {
  PackOptions options;
  options.layout = layout;
  options.memory = memory;
  return options;
}

}  // namespace deepwood::test
