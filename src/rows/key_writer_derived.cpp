#include <algorithm>
#include <array>
#include <cmath>

#include "src/rows/column_names.h"
#include "src/rows/key_writer.h"

// The part of KeyWriter that takes a column through a pipeline's transforms.
namespace deepwood {

template <class Key>
void KeyWriter<Key>::derive(const UsedColumn& used, const double* values, const Decoding& input,
                            size_t first) {
  std::array<double, FeatureProgram::kMaxRun> buffer;
  std::array<const Transformer*, kMaxChain> chain;  // backwards
  for (const Derived& derived : used.derived) {
    double* own = derived.kept == UsedColumn::kNone ? buffer.data() : kept_values(derived.kept);
    std::copy_n(values, count_, own);
    size_t length = 0;
    for (uint32_t t = derived.transform; t != kNoTransform; t = plan_.schema.transforms[t].after) {
      chain[length++] = &plan_.transformers[t];
    }
    while (length > 0) {
      const Transformer* transformer = chain[--length];
      if (!transformer->run(traits_, {own, count_})) continue;
      const Cells cells{used, input, first, {own, count_}};
      const TransformOp op = transformer->transform().op;
      if (op == TransformOp::kLookUp || op == TransformOp::kLookUpKnown) {
        settle_misses(cells, *transformer, transformer == derived.counts_unseen);
      } else {
        refuse_values(cells, op);
      }
    }
    for (const uint32_t slot : derived.slots) {
      if (plan_.schema.slots[slot].kind == SlotKind::kMember) {
        write_members(slot, own, derived.is_hash);
      } else {
        write_numbers(slot, plan_.no_rules, ValueType::kFloat64, own, sizeof(double));
      }
    }
  }
}

template <class Key>
void KeyWriter<Key>::settle_misses(const Cells& cells, const Transformer& look_up, bool counts) {
  const uint32_t column = cells.used.column;
  const Unknown unknown = options_.unknown.value_or(plan_.schema.columns[column].unknown);
  const bool strict = look_up.transform().op == TransformOp::kLookUpKnown;
  const double otherwise = look_up.transform().arguments[0];
  const double if_missing = look_up.find(flawed(Flaw::kMissing));
  const bool knows_missing = !std::isnan(if_missing) || flaw_of(if_missing) == Flaw::kMissing;
  uint64_t unseen = 0;
  for (size_t row = 0; row < count_; ++row) {
    double& value = cells.values[row];
    if (!std::isnan(value) || flaw_of(value) == Flaw::kMissing) continue;
    const bool was_missing = flaw_of(value) == Flaw::kUnseenMissing;
    unseen += was_missing ? 0 : 1;
    value = unknown == Unknown::kMissing && knows_missing ? if_missing : otherwise;
    if (unknown == Unknown::kMissing || (!strict && (was_missing || unknown != Unknown::kError))) {
      continue;
    }
    bad_.add(row, [&] {
      return describe_column(plan_.schema, column) + ": " +
             cells.input.explain(was_missing ? Flaw::kUnseenMissing : Flaw::kUnseen,
                                 cells.first + row);
    });
  }
  if (!counts || unseen == 0) return;
  plan_.unseen[plan_.used_by_column[column]].fetch_add(unseen, std::memory_order_relaxed);
}

template <class Key>
void KeyWriter<Key>::refuse_values(const Cells& cells, TransformOp op) {
  for (size_t row = 0; row < count_; ++row) {
    const double value = cells.values[row];
    if (op == TransformOp::kRefuseInfinity) {
      if (!std::isinf(value)) continue;
      refuse(cells.used.column, row,
             "a value is or becomes infinite or too large, which this model does not accept");
    } else if (op == TransformOp::kRefuseMissing) {
      if (!std::isnan(value)) continue;
      refuse(cells.used.column, row,
             "a value is or becomes missing, which this model does not accept");
    } else if (std::isnan(value) && flaw_of(value) == Flaw::kNotHashable) {
      refuse(cells.used.column, row, "a category must be text or an integer");
    }
  }
}

template void KeyWriter<int32_t>::derive(const UsedColumn&, const double*, const Decoding&, size_t);
template void KeyWriter<int64_t>::derive(const UsedColumn&, const double*, const Decoding&, size_t);

}  // namespace deepwood
