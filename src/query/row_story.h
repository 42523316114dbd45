#pragma once

#include <string>
#include <vector>

#include "layout/model/reference.h"
#include "src/rows/feature_program.h"

namespace deepwood {

// What the feature program makes of one good row, in words.
class RowStory {
 public:
  struct Cell {
    std::string name;
    std::string given;
    std::string decoded;
    std::string flag;  // empty, unless the value is missing, unseen or not used
  };

  // The schema must outlive it.
  RowStory(const Schema& schema, const Rows& row, const RowOptions& options);

  const std::vector<Cell>& cells() const { return cells_; }
  // A line for each split that the row passes, and one for its leaf. The tree has its notes.
  std::vector<std::string> path(const Tree& tree) const;

 private:
  void take_keys(const FeatureProgram& program, const Rows& row, const RowOptions& options);
  void decode(size_t column, const ColumnView& view);
  std::string number(int64_t key) const;
  std::string subject(const Slot& slot) const;
  std::string category(const Slot& slot, uint32_t code) const;
  std::string step(const Tree& tree, const Node& node, bool right) const;

  const Schema& schema_;
  KeyedRow keyed_;
  std::vector<Cell> cells_;
};

}  // namespace deepwood
