#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "layout/model/tree.h"

namespace deepwood::hdl {

// What one tree adds to one margin, above the least that it can add.
struct Addend {
  uint32_t tree = 0;
  std::vector<uint64_t> values;  // by leaf; not all 0
  uint64_t greatest = 0;
};

struct FixedMargin {
  int64_t constant = 0;
  std::vector<Addend> addends;
};

// A model's margins as sums of integers, in units of 2^-fraction_bits.
struct FixedPoint {
  int fraction_bits = 0;  // may be negative
  int bits = 0;           // of a margin, in two's complement
  std::vector<FixedMargin> margins;
  // Bounds on any row's error: what rounding the leaves adds, and what the CPU's own sums lose.
  double leaf_error = 0;
  double cpu_error = 0;

  double error() const { return leaf_error + cpu_error; }
};

// The fewest fraction bits whose error is within `most_error`. If that is 0, `leaf_error` is within
// 2^-16 of the widest margin's range, or `cpu_error` if that is more. Throws kUnsupported for
// margins that are not sums of constants, and kInvalidArgument for an error that cannot be met.
FixedPoint choose_fixed_point(const Schema& schema, std::span<const Tree> trees, double most_error);

}  // namespace deepwood::hdl
