#pragma once

#include <compare>
#include <cstdint>
#include <vector>

#include "layout/model/tree.h"

namespace deepwood::hdl {

// A split, as a test of the IEEE number in a column's port. The rules for missing values, zeros,
// rounding and categories are all in it.
struct Condition {
  uint32_t column = 0;
  bool nan_goes_right = false;
  bool least_goes_right = false;  // minus infinity
  std::vector<int64_t> cuts;      // keys of the port's type, ascending: the side changes at each

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 takes the implied 0 for a pointer
  auto operator<=>(const Condition&) const = default;
};

// Throws kUnsupported if the slot's key takes more than comparisons to make.
Condition condition_of(const Schema& schema, const Tree& tree, const Node& node, Precision port);

// The number that has this key in a port.
double port_value(int64_t key, Precision port);
int64_t infinite_key(Precision port);

}  // namespace deepwood::hdl
