#pragma once

#include <span>
#include <vector>

#include "layout/read/tree_reader.h"
#include "src/engine/request.h"

namespace deepwood {

// A model in which each tree has sums of its own, so that a kernel's sums are the output `leaf` or
// `per-tree`. It has no head, and takes the keys of the model that it views.
class TreeView {
 public:
  // False if its sums would be too many to number.
  static bool suits(const WoodFile& file);
  static size_t memory_size(const WoodFile& file, Output output);

  TreeView(const WoodFile& file, Output output);

  const Schema& schema() const { return schema_; }
  std::span<const TreeEntry> trees() const { return trees_; }
  // Reads the file's trees in order, each as this model has it.
  void read(const WoodFile& file, const std::function<void(const Tree&)>& take) const;

 private:
  bool numbers_leaves_;
  Schema schema_;
  std::vector<TreeEntry> trees_;
};

}  // namespace deepwood
