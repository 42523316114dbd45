#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "layout/model/transform.h"
#include "src/rows/rows.h"

namespace deepwood {

// What a call's rows are like, as far as transforms care.
struct RowTraits {
  bool sparse = false;
  std::span<const uint8_t> float32;  // by typing: whether it gives that type
};

// What NumPy makes of a type beside a float32.
enum class Promotion : uint8_t { kIsFloat32, kFitsFloat32, kNeedsFloat64 };

Promotion promotion_of(ValueType type);

// RowTraits::float32, where `columns` has an entry for each of the model's, or one for all.
std::vector<uint8_t> resolve_typings(std::span<const Typing> typings,
                                     std::span<const Promotion> columns);

// One valid transform, ready to run. Thread-safe; the transform must outlive it.
class Transformer {
 public:
  explicit Transformer(const Transform& transform);

  const Transform& transform() const { return *transform_; }
  // Changes `values` in place. Returns whether the caller has to look at them: a refusal met what
  // it refuses, or a look-up or a hash left a Flaw.
  bool run(const RowTraits& rows, std::span<double> values) const;
  // Of a look-up: the value of `key`, or Flaw::kUnseen.
  double find(double key) const;
  size_t memory_size() const { return sizeof *this + table_.capacity() * sizeof(double); }

 private:
  bool look_up(std::span<double> values) const;

  const Transform* transform_;
  std::vector<double> table_;  // of a look-up: what `find` gives for -1, 0, 1 and so on
};

}  // namespace deepwood
