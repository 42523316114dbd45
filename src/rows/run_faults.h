#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "src/rows/feature_program.h"

namespace deepwood {

// The bad rows of one run. Columns are decoded one after another, so faults arrive in no row order.
class RunFaults {
 public:
  RunFaults(const RowOptions& options, size_t first, size_t count, uint8_t* flags)
      : options_(options), first_(first), count_(count), flags_(flags) {}

  // `row` counts from the run's first. `reason()` is called only if someone will read it.
  template <class Reason>
  void add(size_t row, const Reason& reason) {
    if (!any_) std::fill_n(flags_, count_, 0);
    any_ = true;
    if (flags_[row] != 0) return;
    flags_[row] = 1;
    if (options_.on_bad_row) {
      options_.on_bad_row(first_ + row, reason());
    } else if (!earliest_ || first_ + row < earliest_->row()) {
      earliest_.emplace(first_ + row, reason());
    }
  }

  // Throws the earliest, unless the caller takes reports; else says whether there were any.
  bool finish() const {
    if (earliest_) throw BadRow(*earliest_);
    return any_;
  }

 private:
  const RowOptions& options_;
  size_t first_;
  size_t count_;
  uint8_t* flags_;
  bool any_ = false;
  std::optional<BadRow> earliest_;
};

}  // namespace deepwood
