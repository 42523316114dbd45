#include "tests/rows/keyed_rows.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>

#include "index/key.h"

namespace deepwood {
namespace {

template <class Key>
KeyedRows run_once(const Schema& schema, const Rows& rows, RowOptions options, bool by_slot,
                   size_t run) {
  constexpr Key kUntouched = 0x5a5a5a5a;
  KeyedRows result;
  if (options.on_bad_row) {
    options.on_bad_row = [&](size_t row, std::string_view reason) {
      EXPECT_TRUE(result.bad.emplace(row, reason).second) << "row " << row << " came twice";
    };
  }
  const FeatureProgram program(schema);
  const FeatureProgram::Binding binding = program.bind(rows, options);
  const size_t slots = schema.slots.size();
  result.raw.resize(rows.count * schema.raw_columns.size());
  for (size_t first = 0; first < rows.count; first += run) {
    const size_t count = std::min(run, rows.count - first);
    // Each line of keys is followed by one that must stay as it is.
    const size_t row_stride = by_slot ? 1 : slots + 1;
    const size_t slot_stride = by_slot ? count + 1 : 1;
    std::vector<Key> keys((slots + 1) * (count + 1), kUntouched);
    std::vector<double> scratch(program.scratch_size(binding, count) / sizeof(double));
    std::vector<uint8_t> bad(count, 7);
    const KeyBlock block{keys.data(), row_stride, slot_stride,
                         result.raw.data() + first * schema.raw_columns.size()};
    const bool any_bad = program.run(binding, first, count, block,
                                     reinterpret_cast<std::byte*>(scratch.data()), bad.data());
    for (size_t row = 0; row < count; ++row) {
      EXPECT_EQ(any_bad ? bad[row] : 0, result.bad.count(first + row));
      for (size_t slot = 0; slot < slots; ++slot) {
        const Key key = std::exchange(keys[row * row_stride + slot * slot_stride], kUntouched);
        result.keys.push_back(key == kMissingKey<Key> ? kMissing : key);
      }
    }
    EXPECT_EQ(std::count(keys.begin(), keys.end(), kUntouched), std::ssize(keys));
  }
  return result;
}

KeyedRows run_once(const Schema& schema, const Rows& rows, const RowOptions& options, bool by_slot,
                   size_t run) {
  return schema.keys == Precision::kFloat32
             ? run_once<int32_t>(schema, rows, options, by_slot, run)
             : run_once<int64_t>(schema, rows, options, by_slot, run);
}

}  // namespace

KeyedRows run_program(const Schema& schema, const Rows& rows, std::optional<Unknown> unknown) {
  const RowOptions options{unknown, [](size_t, std::string_view) {}};
  KeyedRows result = run_once(schema, rows, options, true, FeatureProgram::kMaxRun);
  const std::pair<bool, size_t> kOthers[] = {{false, 512}, {true, 13}, {false, 1}};
  for (const auto& [by_slot, run] : kOthers) {
    const KeyedRows other = run_once(schema, rows, options, by_slot, run);
    EXPECT_EQ(other.keys, result.keys) << "in runs of " << run;
    EXPECT_EQ(other.bad, result.bad);
    EXPECT_TRUE(std::ranges::equal(other.raw, result.raw, {}, to_key<double>, to_key<double>));
  }
  return result;
}

std::string error_of(const Schema& schema, const Rows& rows) {
  try {
    run_once(schema, rows, {}, true, FeatureProgram::kMaxRun);
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

Schema schema_of(std::vector<Column> columns, SlotKind kind, Precision keys) {
  Schema schema;
  schema.columns = std::move(columns);
  schema.keys = keys;
  for (uint32_t column = 0; column < schema.columns.size(); ++column) {
    schema.slots.push_back({column, column, kind, keys, {}});
  }
  return schema;
}

Column named_column(std::string name, Coding coding, std::vector<std::string> names) {
  return {std::move(name), coding, std::move(names), {}, Unknown::kMissing};
}

}  // namespace deepwood
