#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "layout/format/format.h"
#include "layout/model/reference.h"

namespace deepwood {

// Makes up a few rows as the trees go by, and scores them with the reference walk, for `verify` to
// replay. A row takes its key for a slot from the first split that tests it.
class Prober {
 public:
  void add(const Tree& tree);
  std::vector<Probe> finish(const Schema& schema) const;

 private:
  struct Row {
    KeyedRow keyed;
    // By forest, in both precisions: the schema, which says which, comes last.
    std::vector<std::array<std::vector<double>, 2>> sums;
  };

  void choose_keys(const Tree& tree, const Node& node);

  std::array<Row, 4> rows_;
  std::vector<bool> chosen_;  // by slot
};

}  // namespace deepwood
