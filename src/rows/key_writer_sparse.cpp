#include <algorithm>
#include <array>

#include "index/key.h"
#include "src/rows/key_writer.h"

namespace deepwood {
namespace {

ColumnView array_view(const void* data, ValueType type) {
  ColumnView view;
  view.type = type;
  view.data = data;
  view.stride = static_cast<ptrdiff_t>(number_size(type));
  return view;
}

void check_row_starts(std::span<const int64_t> starts, size_t first, size_t entries) {
  for (size_t row = 0; row + 1 < starts.size(); ++row) {
    if (starts[row] < 0 || starts[row + 1] < starts[row] || size_t(starts[row + 1]) > entries) {
      fail(ErrorKind::kBadRows, "row {} of the sparse matrix runs from entry {} to {}, of {}",
           first + row, starts[row], starts[row + 1], entries);
    }
  }
}

double absent_value(const Schema& schema) {
  // Transforms tell an absent entry from a stored zero by its sign.
  const double zero = schema.transforms.empty() ? 0 : -0.0;
  return schema.input.absent == Absent::kZero ? zero : flawed(Flaw::kMissing);
}

}  // namespace

template <class Key>
void KeyWriter<Key>::fill_absent() {
  const double absent = absent_value(plan_.schema);
  Key key = 0;
  any_refused_ |= column_keys(plan_.sparse_rules, ValueType::kFloat64, &absent, 0, 1, &key);
  const size_t slots = plan_.column_of_slot.size();
  Key* keys = slot_keys(0);
  if (block_.slot_stride == 1 && (block_.row_stride != 1 || count_ == 1)) {
    for (size_t row = 0; row < count_; ++row)
      std::fill_n(keys + row * block_.row_stride, slots, key);
  } else {
    for (size_t slot = 0; slot < slots; ++slot) std::fill_n(slot_keys(slot), count_, key);
  }
}

// Entries become keys in runs, and are then scattered. Special columns are gathered into dense
// ones instead, and go the way of a table's.
template <class Key>
void KeyWriter<Key>::add(const SparseMatrix& matrix) {
  constexpr size_t kRun = FeatureProgram::kMaxRun;
  std::array<int64_t, kRun + 1> starts;
  read_positions(array_view(matrix.row_starts, matrix.index_type), first_, count_ + 1,
                 starts.data());
  check_row_starts({starts.data(), count_ + 1}, first_, matrix.entries);

  fill_absent();
  double* gathered = scratch_ + plan_.kept_count * count_;
  std::fill_n(gathered, plan_.special.size() * count_, absent_value(plan_.schema));

  std::array<int64_t, kRun> columns;
  std::array<double, kRun> values;
  std::array<Key, kRun> keys;
  const ColumnView all_values = array_view(matrix.values, matrix.type);
  const bool as_float = arrays_round_integers();
  const auto add_uncommon = [&](size_t row, size_t begin, size_t i) {
    if (static_cast<uint64_t>(columns[i]) >= matrix.columns) {
      return bad_.add(row, [&] {
        return fmt::format("column {}: the model has only {}", columns[i], matrix.columns);
      });
    }
    const uint32_t place = plan_.used_by_column[columns[i]];
    if (place == UsedColumn::kNone) return;
    const UsedColumn& used = plan_.used[place];
    if (used.special == UsedColumn::kNone) {
      for (const uint32_t slot : used.slots) slot_keys(slot)[row * block_.row_stride] = keys[i];
      return;
    }
    // A category that is looked up must not have been rounded.
    if (as_float && used.coder.coding() != Coding::kNumber) {
      read_numbers(all_values, begin + i, 1, false, &values[i]);
    }
    gathered[used.special * count_ + row] = values[i] + 0.0;
  };

  const std::span<const uint32_t> only_slot = plan_.only_slot;
  const size_t slot_stride = block_.slot_stride;
  size_t row = 0;
  for (int64_t begin = starts[0]; begin < starts[count_]; begin += kRun) {
    const size_t entries = std::min<size_t>(kRun, starts[count_] - begin);
    read_positions(array_view(matrix.indices, matrix.index_type), begin, entries, columns.data());
    read_numbers(all_values, begin, entries, as_float, values.data());
    any_refused_ |= column_keys(plan_.sparse_rules, ValueType::kFloat64, values.data(),
                                sizeof(double), entries, keys.data());
    for (size_t i = 0; i < entries;) {
      while (starts[row + 1] <= begin + int64_t(i)) ++row;
      Key* const row_keys = slot_keys(0) + row * block_.row_stride;
      for (const size_t end = std::min<size_t>(entries, starts[row + 1] - begin); i < end; ++i) {
        const auto column = static_cast<uint64_t>(columns[i]);
        if (column < only_slot.size() && only_slot[column] != UsedColumn::kNone) [[likely]] {
          row_keys[only_slot[column] * slot_stride] = keys[i];
        } else {
          add_uncommon(row, begin, i);
        }
      }
    }
  }

  for (const uint32_t place : plan_.special) {
    const UsedColumn& used = plan_.used[place];
    ColumnView view = array_view(gathered + used.special * count_, ValueType::kFloat64);
    view.holds_codes = plan_.schema.input.arrays_hold_codes;
    add_column(used, {used.coder, view}, 0, plan_.sparse_rules);
  }
}

template void KeyWriter<int32_t>::add(const SparseMatrix&);
template void KeyWriter<int64_t>::add(const SparseMatrix&);

}  // namespace deepwood
