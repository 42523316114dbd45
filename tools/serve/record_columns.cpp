#include "tools/serve/record_columns.h"

#include <algorithm>
#include <string>

#include "io/base/error.h"
#include "src/rows/column_names.h"
#include "src/rows/files/csv_categories.h"
#include "src/rows/text.h"

namespace deepwood::serve {

RecordColumns::RecordColumns(const Schema& schema) : schema_(schema) {
  for (uint32_t index = 0; index < schema.columns.size(); ++index) {
    const Column& column = schema.columns[index];
    if (!column.name.empty()) by_name_.emplace(column.name, index);
    all_numbers_ = all_numbers_ && column.coding == Coding::kNumber;
    arrays_hold_codes_ |= has_codes(column) && schema.input.arrays_hold_codes;
    for (const std::string& name : column.names) {
      if (means_missing(name)) names_like_missing_.emplace(index, name);
    }
  }
}

bool RecordColumns::match_exactly(std::span<const std::string_view> names,
                                  std::span<uint32_t> positions) const {
  size_t found = 0;
  for (uint32_t position = 0; position < names.size(); ++position) {
    const auto column = by_name_.find(names[position]);
    if (column == by_name_.end()) continue;
    if (std::exchange(positions[column->second], position) != kAbsentColumn) return false;
    ++found;
  }
  return found == positions.size();
}

void RecordColumns::match(std::span<const std::string_view> names,
                          std::vector<uint32_t>& positions) const {
  positions.assign(schema_.columns.size(), kAbsentColumn);
  if (match_exactly(names, positions)) return;
  if (by_name_.empty()) {
    fail(ErrorKind::kBadRows, "the model has no column names; send each row as an array");
  }
  try {
    size_t absent = 0;
    if (count_named_columns(schema_, names) > 0) {
      positions = match_columns(schema_, names);
      absent = std::ranges::find(positions, kAbsentColumn) - positions.begin();
      if (absent == positions.size()) return;
    }
    fail(ErrorKind::kBadRows, "{} is absent", describe_column(schema_, absent));
  } catch (const Error& error) {
    constexpr size_t kListed = 5;
    std::string strangers;
    size_t count = 0;
    for (const std::string_view name : names) {
      if (by_name_.contains(name) || ++count > kListed) continue;
      (strangers += count == 1 ? " (the model has no " : ", ") += quoted_text(name);
    }
    fail(ErrorKind::kBadRows, "{}{}{}", error.what(), strangers,
         count > kListed ? ", ...)"
         : count > 0     ? ")"
                         : "");
  }
}

bool RecordColumns::reads_as_missing(size_t column, std::string_view text) const {
  return schema_.columns[column].coding != Coding::kHash && means_missing(text) &&
         !names_like_missing_.contains({column, text}) &&
         !names_like_missing_.contains({column, trimmed(text)});
}

}  // namespace deepwood::serve
