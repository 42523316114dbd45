#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "layout/model/schema.h"
#include "src/rows/coder.h"
#include "src/rows/key_kernels.h"

namespace deepwood {

// A column that the model reads.
struct UsedColumn {
  static constexpr uint32_t kNone = UINT32_MAX;

  uint32_t column = 0;
  Coder coder;
  std::span<const uint32_t> slots = {};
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

  const Schema& schema;
  KeyRules dense_rules;
  KeyRules sparse_rules;
  KeyRules code_rules;  // for what a look-up gave
  KeyRules no_rules;
  std::vector<UsedColumn> used;
  std::vector<uint32_t> used_by_column;  // a place in `used`, or kNone
  std::vector<uint32_t> special;         // those of `used` that need decoding even in a matrix
  // By column, for sparse entries: its slot if it has just one and is not special, or else kNone.
  std::vector<uint32_t> only_slot;
  size_t kept_count = 0;
  std::vector<uint32_t> column_of_slot;  // 0 for a counter's
  std::vector<uint32_t> slots_by_column;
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
