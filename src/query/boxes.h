#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "src/engine/model.h"

namespace deepwood {

// A number for each row; with a stride of 0, one for all.
struct RangeEnd {
  const double* values = nullptr;
  size_t stride = 0;

  double operator[](size_t row) const { return values[row * stride]; }
};

// What a column may be, ends included. From -inf to inf is unknown: any value, any category, or
// none. Two NaNs are a missing value.
struct Range {
  uint32_t column = 0;
  bool relative = false;  // the ends are added to the row's own value
  RangeEnd low;
  RangeEnd high;
};

// What some rows may be, after the feature program.
struct Boxes {
  template <class T>
  struct Interval {
    T low;
    T high;  // below `low`, if the value can only be missing
  };

  Boxes(const Schema& schema, size_t capacity);

  size_t capacity;
  size_t words;  // in a set of rows
  // Slot after slot, and raw column after raw column.
  std::vector<Interval<int64_t>> keys;
  std::vector<uint64_t> missing_keys;  // the rows that may be missing
  std::vector<Interval<double>> raw;
  std::vector<uint64_t> missing_raw;
  std::vector<uint8_t> bad;  // by row
};

// Turns rows and ranges into boxes, with two feature programs: one for the slots that no range
// touches, and one that is run on the ranges' ends. Thread-safe; the model must outlive it.
class BoxProgram {
 public:
  // Only the ranges' columns and `relative` count here. Throws kInvalidArgument.
  BoxProgram(const Model& model, std::span<const Range> ranges);
  ~BoxProgram();

  // What reads the rows. It uses no column that a range replaces.
  const Schema& schema() const;
  const FeatureProgram& features() const;

  // What Boxes of that capacity and a call of `fill` hold.
  size_t memory_size(const FeatureProgram::Binding& binding, size_t capacity) const;
  void fill(const FeatureProgram::Binding& binding, std::span<const Range> ranges,
            const RowOptions& options, size_t first, size_t count, Boxes& boxes) const;

 private:
  struct Part;
  class Filler;

  const Schema& whole_;
  Reservation memory_;
  std::vector<uint32_t> range_of_;  // by column
  std::unique_ptr<Part> fixed_;
  std::unique_ptr<Part> ranged_;
  std::vector<bool> monotone_;  // its slots, then its raw columns
};

}  // namespace deepwood
