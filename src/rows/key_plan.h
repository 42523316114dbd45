#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "layout/model/schema.h"
#include "src/rows/coder.h"
#include "src/rows/key_kernels.h"
#include "src/rows/transformer.h"

namespace deepwood {

// A value that transforms make of a column.
struct Derived {
  uint32_t transform = kNoTransform;  // the last
  std::vector<uint32_t> slots = {};
  uint32_t kept = UINT32_MAX;                  // as in UsedColumn
  const Transformer* counts_unseen = nullptr;  // the look-up whose misses are the column's count
  bool is_hash = false;
};

// A column that the model reads.
struct UsedColumn {
  static constexpr uint32_t kNone = UINT32_MAX;

  uint32_t column = 0;
  Coder coder;
  std::span<const uint32_t> slots = {};  // those that read it as it is
  std::vector<Derived> derived = {};     // by transform
  uint32_t kept = kNone;      // its place in the scratch, if counters or linear leaves read it
  uint32_t special = kNone;   // its place in KeyPlan::special
  bool needs_values = false;  // something reads it that cannot work from the keys of its numbers
};

// What a schema asks of every row, worked out once. The schema must outlive it.
struct KeyPlan {
  explicit KeyPlan(const Schema& schema);
  KeyPlan(const KeyPlan&) = delete;
  KeyPlan& operator=(const KeyPlan&) = delete;

  size_t memory_size() const;
  // Whether an integer goes straight to a float32 key, and so is rounded in one step.
  bool rounds_integers() const {
    return schema.keys == Precision::kFloat32 && transformers.empty();
  }
  // The place in the scratch of a value that a counter or a linear leaf reads.
  uint32_t kept_place(uint32_t column, uint32_t transform) const;
  uint32_t raw_transform(size_t raw) const {
    return schema.raw_transforms.empty() ? kNoTransform : schema.raw_transforms[raw];
  }

  const Schema& schema;
  KeyRules dense_rules;
  KeyRules sparse_rules;
  KeyRules code_rules;  // for what a look-up gave
  KeyRules no_rules;
  std::vector<Transformer> transformers;
  std::array<std::vector<uint8_t>, 3> matrix_float32;  // RowTraits::float32, by Promotion
  std::vector<uint32_t> logarithm_typings;  // those that take the logarithm of columns as they come
  std::vector<UsedColumn> used;
  std::vector<uint32_t> used_by_column;  // a place in `used`, or kNone
  std::vector<uint32_t> special;         // those of `used` that need decoding even in a matrix
  // By column, for sparse entries: its slot if it has just one and is not special, or else kNone.
  std::vector<uint32_t> only_slot;
  size_t kept_count = 0;
  std::vector<uint32_t> column_of_slot;   // 0 for a counter's
  std::vector<uint32_t> slots_by_column;  // without the derived ones
  std::vector<std::vector<uint32_t>> counter_slots;
  std::vector<uint32_t> narrowed_slots;  // they round to float32, although keys are wider
  struct Unfinished {
    uint32_t slot;
    SlotKind kind;
  };
  std::vector<Unfinished> unfinished;                 // for finish_keys
  mutable std::vector<std::atomic<uint64_t>> unseen;  // by `used`
};

}  // namespace deepwood
