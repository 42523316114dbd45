#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "src/rows/cells.h"
#include "src/rows/decode.h"
#include "src/rows/feature_program.h"
#include "src/rows/key_plan.h"
#include "src/rows/run_faults.h"

namespace deepwood {

// One run of the feature program: one of the `add` functions, then `finish`.
template <class Key>
class KeyWriter {
 public:
  // `scratch` has `count` doubles for each kept column, then for each special one of a sparse
  // matrix.
  KeyWriter(const KeyPlan& plan, const RowOptions& options, const RowTraits& traits, size_t first,
            size_t count, const KeyBlock& block, double* scratch, uint8_t* bad)
      : plan_(plan),
        options_(options),
        traits_(traits),
        first_(first),
        count_(count),
        block_(block),
        scratch_(scratch),
        bad_(options, first, count, bad) {}

  void add(const Matrix& matrix) {
    if (!is_real(matrix.type) || plan_.slots_by_column.empty()) return add_converted(matrix);
    any_refused_ = matrix_keys<Key>(plan_.dense_rules, matrix, first_, count_,
                                    {plan_.column_of_slot, plan_.slots_by_column}, block_);
    for (const uint32_t place : plan_.special) add_column(plan_.used[place], matrix);
  }
  void add(const SparseMatrix& matrix);
  void add(std::span<const BoundColumn> table);
  // Returns whether any row is bad.
  bool finish();

 private:
  // A run's values on their way through transforms, and where they came from.
  struct Cells {
    const UsedColumn& used;
    const Decoding& input;
    size_t first;
    std::span<double> values;
  };

  Key* slot_keys(uint32_t slot) const {
    return static_cast<Key*>(block_.keys) + slot * block_.slot_stride;
  }
  double* kept_values(uint32_t place) const { return scratch_ + place * count_; }
  double* kept_values(const CounterPart& part) const {
    return kept_values(plan_.kept_place(part.column, part.transform));
  }
  bool arrays_round_integers() const {
    return plan_.rounds_integers() || plan_.schema.input.integer_arrays_round_to_float;
  }

  void add_converted(const Matrix& matrix);
  void add_column(const UsedColumn& used, const Matrix& matrix);
  void add_column(const UsedColumn& used, const Decoding& input, size_t first,
                  const KeyRules& rules);
  void fill_absent();
  void settle_flaws(const UsedColumn& used, const Decoding& input, size_t first, double* values);
  void apply_rules(const UsedColumn& used, const KeyRules& rules, double* values);
  void write_numbers(uint32_t slot, const KeyRules& rules, ValueType type, const void* data,
                     ptrdiff_t stride);
  void derive(const UsedColumn& used, const double* values, const Decoding& input, size_t first);
  void settle_misses(const Cells& cells, const Transformer& look_up, bool counts);
  void refuse_values(const Cells& cells, TransformOp op);
  void write_members(uint32_t slot, const double* values, bool are_hashes);
  void write_counters();
  void settle_unseen(const Counter& counter, std::span<const uint32_t> entries);
  void write_raw();
  void narrow(uint32_t slot);
  void find_refused();
  void check_refusal(uint32_t column, size_t row, double value);
  void refuse(uint32_t column, size_t row, std::string_view cause);

  const KeyPlan& plan_;
  const RowOptions& options_;
  RowTraits traits_;
  size_t first_;
  size_t count_;
  const KeyBlock& block_;
  double* scratch_;
  RunFaults bad_;
  bool any_refused_ = false;  // perhaps; find_refused says which
};

}  // namespace deepwood
