#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "src/rows/feature_program.h"

namespace deepwood {

inline constexpr int64_t kMissing = INT64_MAX;  // a missing key of either width, once widened

struct KeyedRows {
  std::vector<int64_t> keys;  // row after row
  std::vector<double> raw;
  std::map<size_t, std::string> bad;
};

// Runs the program in both layouts and in runs of several lengths, and expects one result.
KeyedRows run_program(const Schema& schema, const Rows& rows, std::optional<Unknown> unknown = {});

// The message of the error that binding and running the rows throws; empty if there is none.
std::string error_of(const Schema& schema, const Rows& rows);

// A model with a slot of one kind for each column.
Schema schema_of(std::vector<Column> columns, SlotKind kind = SlotKind::kCategory,
                 Precision keys = Precision::kFloat32);

Column named_column(std::string name, Coding coding = Coding::kNumber,
                    std::vector<std::string> names = {});

template <class T>
ColumnView view_of(const std::vector<T>& cells, ValueType type, std::string_view name = {}) {
  ColumnView view;
  view.name = name;
  view.type = type;
  view.data = cells.data();
  view.stride = sizeof(T);
  return view;
}

inline Rows one_column(const ColumnView& view, size_t count) { return {count, Table{{&view, 1}}}; }

}  // namespace deepwood
