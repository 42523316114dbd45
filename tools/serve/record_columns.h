#pragma once

#include <cstddef>
#include <cstdint>
#include <set>
#include <span>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "layout/model/schema.h"

namespace deepwood::serve {

// How a request's names and texts bear on a model's columns. Thread-safe; the schema must outlive
// it.
class RecordColumns {
 public:
  explicit RecordColumns(const Schema& schema);

  // For each of the model's columns, its position in `names`. Unlike `match_columns`, it never
  // matches by position, and wants even a column that this version's trees do not use. Throws
  // kBadRows.
  void match(std::span<const std::string_view> names, std::vector<uint32_t>& positions) const;

  // Whether a file's cell with this text would be a missing value.
  bool reads_as_missing(size_t column, std::string_view text) const;
  bool all_numbers() const { return all_numbers_; }
  // Whether a number in an array may be a category's code, and not the category.
  bool arrays_hold_codes() const { return arrays_hold_codes_; }

 private:
  bool match_exactly(std::span<const std::string_view> names, std::span<uint32_t> positions) const;

  const Schema& schema_;
  std::unordered_map<std::string_view, uint32_t> by_name_;
  std::set<std::pair<size_t, std::string_view>> names_like_missing_;
  bool all_numbers_ = true;
  bool arrays_hold_codes_ = false;
};

}  // namespace deepwood::serve
