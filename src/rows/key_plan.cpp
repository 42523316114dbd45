#include "src/rows/key_plan.h"

#include <algorithm>
#include <limits>
#include <set>
#include <utility>

#include "src/rows/column_names.h"

namespace deepwood {
namespace {

InputRules for_sparse(InputRules input) {
  input.tiny = 0;
  return input;
}

// Where missing is a property of the matrix, as in XGBoost, the marker applies to a data frame's
// codes too. Elsewhere it must not swallow the category that happens to have that code.
InputRules for_codes(InputRules input) {
  if (input.absent != Absent::kMissing) {
    input.missing_marker = std::numeric_limits<double>::quiet_NaN();
  }
  return input;
}

// Of a column's, in a plan that has it.
auto& derived_of(auto& plan, uint32_t column, uint32_t transform) {
  auto& all = plan.used[plan.used_by_column[column]].derived;
  return *std::ranges::lower_bound(all, transform, {}, &Derived::transform);
}

void list_derived(KeyPlan& plan) {
  const Schema& schema = plan.schema;
  std::set<std::pair<uint32_t, uint32_t>> wanted;
  for (const Slot& slot : schema.slots) {
    if (slot.kind != SlotKind::kCounter) wanted.emplace(slot.source, slot.transform);
  }
  for (const Counter& counter : schema.counters) {
    for (const CounterPart& part : counter.parts) wanted.emplace(part.column, part.transform);
  }
  for (size_t raw = 0; raw < schema.raw_columns.size(); ++raw) {
    wanted.emplace(schema.raw_columns[raw], plan.raw_transform(raw));
  }
  plan.transformers = std::vector<Transformer>(schema.transforms.begin(), schema.transforms.end());
  std::vector<bool> is_counted(schema.columns.size());
  for (const auto& [column, transform] : wanted) {
    if (transform == kNoTransform) continue;
    UsedColumn& entry = plan.used[plan.used_by_column[column]];
    entry.needs_values = true;
    Derived& derived = entry.derived.emplace_back(Derived{transform});
    derived.is_hash = entry.coder.coding() == Coding::kHash;
    for (const uint32_t t : chain_to(schema.transforms, transform)) {
      const TransformOp op = schema.transforms[t].op;
      derived.is_hash = derived.is_hash || op == TransformOp::kHash;
      // A column with names of its own counts the others itself.
      if ((op == TransformOp::kLookUp || op == TransformOp::kLookUpKnown) && !is_counted[column] &&
          entry.coder.coding() == Coding::kNumber) {
        derived.counts_unseen = &plan.transformers[t];
        is_counted[column] = true;
      }
    }
  }
  std::set<uint32_t> typings;
  for (const Transform& transform : schema.transforms) {
    // A table for one type stands for a logarithm.
    const bool is_logarithm = transform.op == TransformOp::kLog ||
                              transform.op == TransformOp::kLog1p ||
                              transform.when == When::kFloat32;
    if (!is_logarithm || transform.typing == kNoTyping) continue;
    const Typing& typing = schema.typings[transform.typing];
    if (!typing.columns.empty() && typing.earlier.empty()) typings.insert(transform.typing);
  }
  plan.logarithm_typings.assign(typings.begin(), typings.end());
  for (size_t kind = 0; kind < plan.matrix_float32.size(); ++kind) {
    const auto promotion = static_cast<Promotion>(kind);
    plan.matrix_float32.at(kind) = resolve_typings(schema.typings, {&promotion, 1});
  }
}

void list_columns(KeyPlan& plan) {
  const Schema& schema = plan.schema;
  const std::vector<bool> used = used_columns(schema);
  plan.used.reserve(std::count(used.begin(), used.end(), true));
  plan.used_by_column.resize(used.size(), UsedColumn::kNone);
  for (uint32_t column = 0; column < used.size(); ++column) {
    if (!used[column]) continue;
    plan.used_by_column[column] = plan.used.size();
    plan.used.push_back({column, Coder(schema.columns[column], schema.input)});
  }
  if (!schema.transforms.empty()) list_derived(plan);
  const auto keep = [&](uint32_t column, uint32_t transform) {
    UsedColumn& entry = plan.used[plan.used_by_column[column]];
    uint32_t& kept =
        transform == kNoTransform ? entry.kept : derived_of(plan, column, transform).kept;
    if (kept == UsedColumn::kNone) kept = plan.kept_count++;
    entry.needs_values = true;
  };
  for (const Counter& counter : schema.counters) {
    for (const CounterPart& part : counter.parts) keep(part.column, part.transform);
  }
  for (size_t raw = 0; raw < schema.raw_columns.size(); ++raw) {
    keep(schema.raw_columns[raw], plan.raw_transform(raw));
  }
}

void list_slots(KeyPlan& plan) {
  const Schema& schema = plan.schema;
  plan.counter_slots.resize(schema.counters.size());
  plan.column_of_slot.resize(schema.slots.size());
  for (uint32_t number = 0; number < schema.slots.size(); ++number) {
    const Slot& slot = schema.slots[number];
    if (slot.kind == SlotKind::kCounter) {
      plan.counter_slots[slot.source].push_back(number);
      continue;
    }
    plan.column_of_slot[number] = slot.source;
    (slot.transform == kNoTransform ? plan.slots_by_column
                                    : derived_of(plan, slot.source, slot.transform).slots)
        .push_back(number);
    if (slot.kind == SlotKind::kMember) {
      plan.used[plan.used_by_column[slot.source]].needs_values = true;
      continue;
    }
    if (slot.rounding == Precision::kFloat32 && schema.keys == Precision::kFloat64) {
      plan.narrowed_slots.push_back(number);
    }
    if (slot.kind != SlotKind::kNumber) plan.unfinished.push_back({number, slot.kind});
  }
  const auto column_of = [&](uint32_t slot) { return plan.column_of_slot[slot]; };
  std::ranges::stable_sort(plan.slots_by_column, {}, column_of);
  std::span<const uint32_t> rest = plan.slots_by_column;
  for (UsedColumn& entry : plan.used) {
    size_t count = 0;
    while (count < rest.size() && column_of(rest[count]) == entry.column) ++count;
    entry.slots = rest.first(count);
    rest = rest.subspan(count);
  }
}

template <class T>
size_t bytes_of(const std::vector<T>& items) {
  return items.capacity() * sizeof(T);
}

}  // namespace

KeyPlan::KeyPlan(const Schema& schema)
    : schema(schema),
      dense_rules(schema.input, schema.keys),
      sparse_rules(for_sparse(schema.input), schema.keys),
      code_rules(for_codes(schema.input), schema.keys),
      no_rules({}, schema.keys) {
  list_columns(*this);
  list_slots(*this);
  only_slot.resize(schema.columns.size(), UsedColumn::kNone);
  for (uint32_t place = 0; place < used.size(); ++place) {
    const Coding coding = used[place].coder.coding();
    const bool looked_up =
        coding == Coding::kHash || (coding != Coding::kNumber && !schema.input.arrays_hold_codes);
    if (!looked_up && !used[place].needs_values) {
      if (used[place].slots.size() == 1) only_slot[used[place].column] = used[place].slots[0];
      continue;
    }
    used[place].special = special.size();
    special.push_back(place);
  }
  unseen = std::vector<std::atomic<uint64_t>>(used.size());
}

uint32_t KeyPlan::kept_place(uint32_t column, uint32_t transform) const {
  return transform == kNoTransform ? used[used_by_column[column]].kept
                                   : derived_of(*this, column, transform).kept;
}

size_t KeyPlan::memory_size() const {
  size_t size = sizeof *this + bytes_of(used) + bytes_of(used_by_column) + bytes_of(special) +
                bytes_of(only_slot) + bytes_of(column_of_slot) + bytes_of(slots_by_column) +
                bytes_of(counter_slots) + bytes_of(narrowed_slots) + bytes_of(unfinished) +
                bytes_of(unseen) + bytes_of(logarithm_typings);
  for (const UsedColumn& entry : used) {
    size += entry.coder.memory_size() + bytes_of(entry.derived);
    for (const Derived& derived : entry.derived) size += bytes_of(derived.slots);
  }
  for (const Transformer& transformer : transformers) size += transformer.memory_size();
  for (const std::vector<uint8_t>& float32 : matrix_float32) size += bytes_of(float32);
  for (const std::vector<uint32_t>& slots : counter_slots) size += bytes_of(slots);
  return size;
}

}  // namespace deepwood
