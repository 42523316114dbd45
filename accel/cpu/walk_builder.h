#pragma once

#include <cstdint>
#include <vector>

#include "accel/cpu/walk.h"

namespace deepwood {

// Fills in all of a WalkProgram but its splits.
class WalkBuilder {
 public:
  // The most that the program holds besides its nodes and sets, while it is built.
  static size_t memory_size(std::span<const TreeEntry> trees);
  // What starting a row's walks and adding their leaves takes.
  static double cycles_per_row(std::span<const TreeEntry> trees);

  WalkBuilder(const Schema& schema, WalkProgram& program);

  void begin_tree(const Tree& tree, uint32_t root);
  // Of the latest tree.
  void put_leaf(const Tree& tree, uint32_t leaf, void* out);
  // `cycles` is what a row takes in all.
  Kernel::Needs finish(size_t node_bytes, double cycles);

 private:
  void share_pure_leaf(TermRun& run);

  Destinations destinations_;
  WalkProgram& program_;
  std::vector<uint32_t> pure_terms_;  // by sum
};

}  // namespace deepwood
