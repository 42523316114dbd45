#include "src/rows/key_writer.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "index/key.h"
#include "src/rows/column_names.h"
#include "src/rows/search.h"

namespace deepwood {
namespace {

template <class T>
using Run = std::array<T, FeatureProgram::kMaxRun>;

// A full exponent carries into the sign. Unlike std::isnan, this is vectorised for any instruction
// set; only infinity gives a false alarm.
bool any_nan(const double* values, size_t count) {
  uint64_t carries = 0;
  for (size_t i = 0; i < count; ++i) {
    carries |= (std::bit_cast<uint64_t>(values[i]) & (uint64_t{0x7ff} << 52)) + (uint64_t{1} << 52);
  }
  return carries >> 63 != 0;
}

}  // namespace

template <class Key>
void KeyWriter<Key>::add(std::span<const BoundColumn> table) {
  for (size_t place = 0; place < table.size(); ++place) {
    const UsedColumn& used = plan_.used[place];
    add_column(used,
               {used.coder, *table[place].view, plan_.rounds_integers(), table[place].dictionary},
               first_, plan_.dense_rules);
  }
}

template <class Key>
void KeyWriter<Key>::add_converted(const Matrix& matrix) {
  // Converting a row or a column costs about as much as 32 more values; take the cheaper way.
  std::array<double, 2048> values;
  if (block_.slot_stride != 1 || plan_.special.size() == plan_.used.size() ||
      matrix.columns > values.size() ||
      count_ * (32 + matrix.columns) > plan_.used.size() * (32 + count_)) {
    for (const UsedColumn& used : plan_.used) add_column(used, matrix);
    return;
  }
  const Matrix converted{values.data(), ValueType::kFloat64, matrix.columns, 0, sizeof(double)};
  ColumnView cells;
  cells.type = matrix.type;
  cells.stride = matrix.column_stride;
  for (size_t row = 0; row < count_; ++row) {
    cells.data =
        static_cast<const std::byte*>(matrix.data) + ptrdiff_t(first_ + row) * matrix.row_stride;
    read_numbers(cells, 0, matrix.columns, arrays_round_integers(), values.data());
    const KeyBlock keys{slot_keys(0) + row * block_.row_stride, block_.row_stride, 1, nullptr};
    any_refused_ |= matrix_keys<Key>(plan_.dense_rules, converted, 0, 1,
                                     {plan_.column_of_slot, plan_.slots_by_column}, keys);
  }
  for (const uint32_t place : plan_.special) add_column(plan_.used[place], matrix);
}

template <class Key>
void KeyWriter<Key>::add_column(const UsedColumn& used, const Matrix& matrix) {
  ColumnView view;
  view.type = matrix.type;
  view.data = static_cast<const std::byte*>(matrix.data) + used.column * matrix.column_stride;
  view.stride = matrix.row_stride;
  view.holds_codes = plan_.schema.input.arrays_hold_codes;
  add_column(used, {used.coder, view, arrays_round_integers()}, first_, plan_.dense_rules);
}

template <class Key>
void KeyWriter<Key>::add_column(const UsedColumn& used, const Decoding& input, size_t first,
                                const KeyRules& rules) {
  const ColumnView& view = input.view;
  const bool plain = input.is_plain();
  if (plain && is_real(view.type) && view.valid == nullptr && !used.needs_values) {
    const auto* data = static_cast<const std::byte*>(view.data) + ptrdiff_t(first) * view.stride;
    for (const uint32_t slot : used.slots) write_numbers(slot, rules, view.type, data, view.stride);
    return;
  }
  Run<double> buffer;
  double* values = used.kept == UsedColumn::kNone ? buffer.data() : kept_values(used.kept);
  input.decode(first, count_, values);
  if (!plain && any_nan(values, count_)) settle_flaws(used, input, first, values);
  const Coding coding = used.coder.coding();
  const KeyRules* pending = plain || coding == Coding::kNumber ? &rules : &plan_.code_rules;
  if (used.needs_values) {
    if (coding != Coding::kHash) apply_rules(used, *pending, values);
    pending = &plan_.no_rules;
    if (!used.derived.empty()) derive(used, values, input, first);
  }
  for (const uint32_t slot : used.slots) {
    if (used.needs_values && plan_.schema.slots[slot].kind == SlotKind::kMember) {
      write_members(slot, values, coding == Coding::kHash);
    } else {
      write_numbers(slot, *pending, ValueType::kFloat64, values, sizeof(double));
    }
  }
}

template <class Key>
void KeyWriter<Key>::settle_flaws(const UsedColumn& used, const Decoding& input, size_t first,
                                  double* values) {
  const Unknown unknown = options_.unknown.value_or(plan_.schema.columns[used.column].unknown);
  uint64_t unseen = 0;
  for (size_t row = 0; row < count_; ++row) {
    if (!std::isnan(values[row])) continue;
    const Flaw flaw = flaw_of(values[row]);
    values[row] = kMissingValue;
    // CatBoost takes no missing category, but a transform may fill it in.
    if (flaw == Flaw::kMissing && (used.coder.coding() != Coding::kHash || !used.derived.empty())) {
      continue;
    }
    if (flaw == Flaw::kUnseen) {
      ++unseen;
      if (unknown == Unknown::kOther) values[row] = kOtherKey;
      if (unknown != Unknown::kError) continue;
    }
    bad_.add(row, [&] {
      return describe_column(plan_.schema, used.column) + ": " + input.explain(flaw, first + row);
    });
  }
  if (unseen == 0) return;
  plan_.unseen[plan_.used_by_column[used.column]].fetch_add(unseen, std::memory_order_relaxed);
}

// What the key kernels do to keys, for those who read the values themselves.
template <class Key>
void KeyWriter<Key>::apply_rules(const UsedColumn& used, const KeyRules& rules, double* values) {
  using Real = RealOf<Key>;
  if (rules.marker != kMissingKey<Key> || rules.tiny != 0) {
    const Real marker = from_key(static_cast<Key>(rules.marker));
    const Real tiny = rules.tiny != 0 ? from_key(static_cast<Key>(rules.tiny)) : -1;
    for (size_t row = 0; row < count_; ++row) {
      const auto value = static_cast<Real>(values[row]);
      values[row] = value == marker ? kMissingValue : std::abs(value) <= tiny ? 0 : values[row];
    }
  }
  if (!rules.refuse_missing && !rules.refuse_infinity) return;
  for (size_t row = 0; row < count_; ++row) {
    check_refusal(used.column, row, static_cast<Real>(values[row]));
  }
}

template <class Key>
void KeyWriter<Key>::write_numbers(uint32_t slot, const KeyRules& rules, ValueType type,
                                   const void* data, ptrdiff_t stride) {
  Key* keys = slot_keys(slot);
  const size_t key_stride = block_.row_stride;
  if (key_stride == 1 || count_ == 1) {
    any_refused_ |= column_keys(rules, type, data, stride, count_, keys);
    return;
  }
  Run<Key> run;
  any_refused_ |= column_keys(rules, type, data, stride, count_, run.data());
#pragma GCC unroll 4
  for (size_t row = 0, rows = count_; row < rows; ++row) keys[row * key_stride] = run[row];
}

template <class Key>
void KeyWriter<Key>::write_members(uint32_t slot, const double* values, bool are_hashes) {
  const Slot& definition = plan_.schema.slots[slot];
  const std::span<const double> members = definition.members;
  // A hash is a name, not a measurement, and has more digits than a float.
  const bool round = definition.rounding == Precision::kFloat32 && !are_hashes;
  Key* keys = slot_keys(slot);
  for (size_t row = 0; row < count_; ++row) {
    const double value = round ? static_cast<float>(values[row]) : values[row];
    if (std::isinf(value)) check_refusal(definition.source, row, value);
    const size_t position = lower_position(members, value);
    const bool found = position < members.size() && members[position] == value;
    const Key key = found ? static_cast<Key>(position) : kOtherKey;
    keys[row * block_.row_stride] = std::isnan(value) ? kMissingKey<Key> : key;
  }
}

template <class Key>
void KeyWriter<Key>::write_counters() {
  std::array<const double*, kMaxCounterParts> inputs;
  Run<uint32_t> entries;
  Run<float> values;
  for (size_t number = 0; number < plan_.counter_slots.size(); ++number) {
    const Counter& counter = plan_.schema.counters[number];
    for (size_t part = 0; part < counter.parts.size(); ++part) {
      inputs[part] = kept_values(counter.parts[part]);
    }
    find_entries(counter, {inputs.data(), counter.parts.size()}, count_, entries.data());
    if (counter.lists_categories()) settle_unseen(counter, {entries.data(), count_});
    for (const uint32_t slot : plan_.counter_slots[number]) {
      read_values(counter, plan_.schema.slots[slot].output, entries.data(), count_, values.data());
      write_numbers(slot, plan_.no_rules, ValueType::kFloat32, values.data(), sizeof(float));
    }
  }
}

// Only a counter's table can tell that a hashed category is new.
template <class Key>
void KeyWriter<Key>::settle_unseen(const Counter& counter, std::span<const uint32_t> entries) {
  const auto none = static_cast<uint32_t>(counter.hashes.size());
  if (std::ranges::count(entries, none) == 0) return;
  const uint32_t column = counter.parts[0].column;
  const Unknown unknown = options_.unknown.value_or(plan_.schema.columns[column].unknown);
  const double* hashes = kept_values(counter.parts[0]);
  uint64_t unseen = 0;
  for (size_t row = 0; row < count_; ++row) {
    if (entries[row] != none || std::isnan(hashes[row])) continue;
    ++unseen;
    if (unknown == Unknown::kError) refuse(column, row, "training never saw this category");
  }
  plan_.unseen[plan_.used_by_column[column]].fetch_add(unseen, std::memory_order_relaxed);
}

template <class Key>
void KeyWriter<Key>::write_raw() {
  const std::vector<uint32_t>& columns = plan_.schema.raw_columns;
  for (size_t i = 0; i < columns.size(); ++i) {
    const double* values = kept_values(plan_.kept_place(columns[i], plan_.raw_transform(i)));
    for (size_t row = 0; row < count_; ++row) block_.raw[row * columns.size() + i] = values[row];
  }
}

template <class Key>
void KeyWriter<Key>::narrow(uint32_t slot) {
  Key* keys = slot_keys(slot);
  for (size_t row = 0; row < count_; ++row) {
    Key& key = keys[row * block_.row_stride];
    key = to_key<RealOf<Key>>(static_cast<float>(from_key(key)));
  }
  any_refused_ |= plan_.dense_rules.refuse_infinity;
}

template <class Key>
void KeyWriter<Key>::find_refused() {
  for (const uint32_t slot : plan_.slots_by_column) {
    const Key* keys = slot_keys(slot);
    for (size_t row = 0; row < count_; ++row) {
      check_refusal(plan_.column_of_slot[slot], row, from_key(keys[row * block_.row_stride]));
    }
  }
}

template <class Key>
void KeyWriter<Key>::check_refusal(uint32_t column, size_t row, double value) {
  if (std::isnan(value) && plan_.dense_rules.refuse_missing) {
    refuse(column, row, "a value is missing, which this model does not accept");
  } else if (std::isinf(value) && plan_.dense_rules.refuse_infinity) {
    refuse(column, row, "a value is infinite or too large, which this model does not accept");
  }
}

template <class Key>
void KeyWriter<Key>::refuse(uint32_t column, size_t row, std::string_view cause) {
  bad_.add(row,
           [&] { return fmt::format("{}: {}", describe_column(plan_.schema, column), cause); });
}

template <class Key>
bool KeyWriter<Key>::finish() {
  for (const uint32_t slot : plan_.narrowed_slots) narrow(slot);
  if (any_refused_) find_refused();
  for (const auto& [slot, kind] : plan_.unfinished) {
    finish_keys(plan_.dense_rules, kind, slot_keys(slot), block_.row_stride, count_);
  }
  if (plan_.kept_count != 0) {
    write_counters();
    if (block_.raw != nullptr) write_raw();
  }
  return bad_.finish();
}

template class KeyWriter<int32_t>;
template class KeyWriter<int64_t>;

}  // namespace deepwood
