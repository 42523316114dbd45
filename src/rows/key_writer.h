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
  KeyWriter(const KeyPlan& plan, const RowOptions& options, size_t first, size_t count,
            const KeyBlock& block, double* scratch, uint8_t* bad)
      : plan_(plan),
        options_(options),
        first_(first),
        count_(count),
        block_(block),
        scratch_(scratch),
        bad_(options, first, count, bad) {}

  void add(const Matrix& matrix) {
    if (!is_real(matrix.type)) return add_converted(matrix);
    any_refused_ = matrix_keys<Key>(plan_.dense_rules, matrix, first_, count_,
                                    {plan_.column_of_slot, plan_.slots_by_column}, block_);
    for (const uint32_t place : plan_.special) add_column(plan_.used[place], matrix);
  }
  void add(const SparseMatrix& matrix);
  void add(std::span<const BoundColumn> table);
  // Returns whether any row is bad.
  bool finish();

 private:
  Key* slot_keys(uint32_t slot) const {
    return static_cast<Key*>(block_.keys) + slot * block_.slot_stride;
  }
  double* kept_values(uint32_t column) const {
    return scratch_ + plan_.used[plan_.used_by_column[column]].kept * count_;
  }
  bool arrays_round_integers() const {
    return sizeof(Key) == 4 || plan_.schema.input.integer_arrays_round_to_float;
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
  void write_members(uint32_t slot, const double* values);
  void write_counters();
  void settle_unseen(const Counter& counter, std::span<const uint32_t> entries);
  void write_raw();
  void narrow(uint32_t slot);
  void find_refused();
  void check_refusal(uint32_t column, size_t row, double value);
  void refuse(uint32_t column, size_t row, std::string_view cause);

  const KeyPlan& plan_;
  const RowOptions& options_;
  size_t first_;
  size_t count_;
  const KeyBlock& block_;
  double* scratch_;
  RunFaults bad_;
  bool any_refused_ = false;  // perhaps; find_refused says which
};

}  // namespace deepwood
