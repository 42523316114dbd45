#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "io/base/budget.h"
#include "layout/model/reference.h"

namespace deepwood {

// A tree's upper part, with what lies under each node.
struct Sketch {
  struct Mass {
    float bytes;   // in cells, less their headers
    float visits;  // the share of rows
  };

  Tree shape;
  std::vector<Mass> masses;  // by node
};

// Sketches the trees as they go by, so that layouts can be tried without reading them again. Its
// size is capped: the sketches grow coarser, and after some thousands of trees it only counts.
// It gives its memory up, for good, if packing needs that.
class Survey {
 public:
  static constexpr size_t kFinestGrain = 256;

  // The budget must outlive the survey, whose share of it covers what is done with the sketches.
  explicit Survey(Budget& budget);

  // `visits` are by leaf, and `bytes` are those of the tree's cells.
  void add(const Tree& tree, std::span<const double> visits, uint64_t bytes);

  // Keeps its memory from now on. False if that is gone already.
  bool close();

  std::span<const Sketch> sketches() const { return sketches_; }
  // A sketch stops at the subtrees that fit cells of this size.
  size_t grain() const { return grain_; }
  size_t nodes() const { return nodes_; }
  size_t trees() const { return trees_; }
  uint64_t bytes() const { return bytes_; }
  // The share of `bytes` that the sketches stand for.
  double coverage() const;

  // Makes up rows, each of which takes the likelier ways through some of the trees.
  std::vector<KeyedRow> make_rows(size_t count, size_t slots) const;

 private:
  Sketch coarsen(const Tree& tree, std::span<const Sketch::Mass> masses);
  void give_up();

  Budget& budget_;
  Reservation memory_;
  size_t most_nodes_;
  std::vector<Sketch> sketches_;
  size_t grain_ = kFinestGrain;
  size_t nodes_ = 0;  // with a share for the sets
  size_t trees_ = 0;
  uint64_t bytes_ = 0;
  uint64_t sketched_bytes_ = 0;
  std::shared_ptr<void> reclaimer_;
};

// The size of a cell that holds that subtree.
inline float cell_bytes(const Sketch::Mass& mass) { return mass.bytes + 36; }

}  // namespace deepwood
