#pragma once

#include <memory>
#include <span>
#include <vector>

#include "io/published.h"
#include "layout/format/bytes.h"
#include "layout/model/tree.h"

// Hashes of what a model means, whatever its layout or its numbering. docs/repository.md defines
// them, and they must never change.
namespace deepwood::repo {

class Sha256 {
 public:
  Sha256();
  void add(Bytes bytes);
  // Also starts afresh.
  Digest finish();

 private:
  std::shared_ptr<void> context_;
};

// For each slot and raw column of a model, a name that is the same in any other model, and that no
// other of this model's has.
struct Labels {
  explicit Labels(const Schema& schema);

  std::vector<Digest> slots;
  std::vector<Digest> raw_columns;
};

class TreeHasher {
 public:
  explicit TreeHasher(const Schema& schema) : keys_(schema.keys), labels_(schema) {}

  // The tree must have its notes. Its role does not count, but for the kind of its leaves.
  Digest hash(const Tree& tree);
  size_t memory_size() const;

 private:
  template <class... Values>
  void put(const Values&... values);
  void put_leaf(const Tree& tree, uint32_t leaf);
  void put_split(const Tree& tree, const Node& node);
  void fold(size_t start);

  struct Visit {
    uint32_t node;
    uint32_t children_done;
    size_t start;  // of its subtree's encoding
  };

  Precision keys_;
  Labels labels_;
  Sha256 sha_;
  Buffer encoding_;
  size_t used_ = 0;
  std::vector<Visit> path_;
};

}  // namespace deepwood::repo
