#include "src/engine/tree_view.h"

namespace deepwood {

bool TreeView::suits(const WoodFile& file) {
  const Totals& totals = file.totals();
  return totals.trees > 0 && size_t{totals.trees} * totals.widest_tree <= size_t{1} << 24 &&
         file.schema().forests.size() <= 1 << 15;
}

size_t TreeView::memory_size(const WoodFile& file, Output output) {
  const Totals& totals = file.totals();
  const size_t width = output == Output::kLeaf ? 1 : totals.widest_tree;
  return sizeof(TreeView) + file.schema().slots.size() * sizeof(Slot) +
         totals.trees * (sizeof(TreeEntry) + 2 * width * sizeof(double));
}

TreeView::TreeView(const WoodFile& file, Output output)
    : numbers_leaves_(output == Output::kLeaf),
      trees_(file.tables().trees.begin(), file.tables().trees.end()) {
  const Schema& viewed = file.schema();
  schema_.keys = viewed.keys;
  schema_.slots.resize(viewed.slots.size());
  schema_.raw_columns = viewed.raw_columns;
  std::vector<Forest>& forests = schema_.forests;
  for (TreeEntry& tree : trees_) {
    const Precision precision =
        numbers_leaves_ ? Precision::kFloat64 : viewed.forests[tree.forest].sum;
    if (numbers_leaves_) {
      tree.leaf_kind = LeafKind::kScalar;
      tree.width = 1;
      tree.weight = 1;
      tree.terms = 0;
    }
    if (forests.empty() || forests.back().sum != precision ||
        forests.back().base.size() + tree.width > kMaxSums) {
      forests.push_back({precision, {}});
    }
    tree.forest = forests.size() - 1;
    tree.output = forests.back().base.size();
    forests.back().base.resize(tree.output + tree.width);
  }
}

void TreeView::read(const WoodFile& file, const std::function<void(const Tree&)>& take) const {
  Tree viewed;
  const TreeEntry* entry = trees_.data();
  read_trees(file, Notes::kRead, [&](const Tree& tree) {
    viewed = tree;
    viewed.role = entry++->role();
    if (numbers_leaves_) viewed.values.assign(tree.ids.begin(), tree.ids.end());
    take(viewed);
  });
}

}  // namespace deepwood
