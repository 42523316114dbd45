#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "layout/format/format.h"
#include "layout/write/outline.h"
#include "layout/write/survey.h"

namespace deepwood {

// A way to run the curve through a space: some of its axes, each shrunk by a factor.
struct Curve {
  struct Stretch {
    size_t axis;
    float scale;  // at most 1
  };
  std::vector<Stretch> stretches;

  uint64_t number(const Spot& spot) const;
};

// Lays a survey's cells out in an imagined file, and counts what some rows would read of it from
// flash, with the canopy in memory.
class Simulation {
 public:
  // The cells at one size.
  struct Cutting {
    size_t size = 0;
    double canopy_bytes = 0;
    double count = 0;
    // Cells are never finer than the sketches. Smaller ones are taken to lie as these do, in a file
    // that is this many times smaller.
    double shrink = 1;
    std::vector<uint32_t> roots;    // by cell; the nodes of all sketches are numbered together
    std::vector<uint32_t> cell_of;  // by node
  };

  // `crowd` draws the centres, and `trials` are the rows that are scored. The survey must outlive
  // the simulation.
  Simulation(const Survey& survey, const Space& space, const Crowd& crowd, const Crowd& trials);

  Cutting cut(size_t size) const { return cut(size, survey_.grain()); }
  // How far rows lie from the centres of their cells, on each axis.
  std::array<double, kMaxCurveAxes> spreads(const Cutting& cutting) const;

  RowCost blockset(const Cutting& cutting, Workload workload) const;
  RowCost trex(const Cutting& cutting, const Curve& curve, Workload workload) const;
  // The same, allowing for how the reads grow from the sketches' cells to the real ones.
  RowCost real_trex(size_t size, const Curve& curve, Workload workload) const;

 private:
  Cutting cut(size_t size, size_t grain) const;
  struct Extent {
    uint64_t begin;
    uint64_t end;

    bool operator<(const Extent& other) const { return begin < other.begin; }
    bool operator==(const Extent&) const = default;
  };
  // Rows go through in that order, `run` at a time.
  RowCost cost(const Cutting& cutting, std::span<const Extent> extents,
               std::span<const uint32_t> rows, size_t run) const;
  std::span<const uint32_t> reached_by(size_t row) const;

  const Survey& survey_;
  std::vector<Spot> spots_;  // by trial
  std::vector<uint32_t> reached_;
  // By node.
  std::vector<Spot> centres_;
  std::vector<float> sizes_;
  std::vector<bool> is_top_;
};

}  // namespace deepwood
