#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "src/rows/coder.h"
#include "src/rows/rows.h"

namespace deepwood {

// One input column on its way to the numbers that the model's slots read.
struct Decoding {
  const Coder& coder;
  const ColumnView& view;
  bool integers_as_float = false;
  std::span<const double> dictionary = {};  // the view's own, if it has been decoded

  // Whether the column's numbers are the model's as they stand. If not, every NaN that `decode`
  // writes is a Flaw.
  bool is_plain() const;
  // Writes `count` numbers, from row `first`.
  void decode(size_t first, size_t count, double* out) const;
  // The same for a column with no dictionary, but every NaN is a Flaw even if it is plain.
  void look_up(size_t first, size_t count, double* out) const;
  // Why `row` has that flaw, for a message.
  std::string explain(Flaw flaw, size_t row) const;
};

}  // namespace deepwood
