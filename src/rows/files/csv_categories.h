#pragma once

#include <cstddef>
#include <map>
#include <mutex>
#include <string_view>
#include <vector>

#include "layout/model/schema.h"
#include "src/rows/coder.h"

namespace deepwood {

inline bool holds_text(const Column& column) {
  return column.coding == Coding::kNames || column.coding == Coding::kHash;
}

// Whether a number in the column can be a position in the list of its trained categories.
inline bool has_codes(const Column& column) {
  return column.coding == Coding::kNames || column.coding == Coding::kValues;
}

// What the cells of a CSV file can mean in the model's categorical columns. Thread-safe.
class CsvCategories {
 public:
  explicit CsvCategories(const Schema& schema);

  // For a column that the model knows only by hashes: the cell without the spaces around it, unless
  // training saw it with them.
  std::string_view to_hash(size_t column, std::string_view cell) const;

  bool is_trained(size_t column, std::string_view cell, char decimal_mark = '.') const;
  bool is_code(size_t column, std::string_view cell, char decimal_mark) const;
  // Whether some trained name looks like a number.
  bool has_numbers(size_t column) const { return has_numbers_[column]; }
  // Whether some number is both a trained category and the code of another.
  bool is_ambiguous(size_t column) const;

 private:
  bool knows_hash(size_t column, std::string_view text) const;

  const Schema& schema_;
  std::vector<bool> has_numbers_;
  // By column: what lists its hashes.
  std::multimap<size_t, const Slot*> member_slots_;
  std::multimap<size_t, const Counter*> counters_;
  // Made on first use, which a file with a header seldom reaches.
  mutable std::once_flag has_coders_;
  mutable std::map<size_t, Coder> coders_;
};

}  // namespace deepwood
