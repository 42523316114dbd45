#include "src/rows/files/csv_categories.h"

#include <algorithm>
#include <cmath>

#include "src/rows/category_hash.h"
#include "src/rows/files/numbers.h"
#include "src/rows/text.h"

namespace deepwood {
namespace {

bool is_position(double value, size_t count) {
  return value >= 0 && value < static_cast<double>(count) && value == std::floor(value);
}

}  // namespace

CsvCategories::CsvCategories(const Schema& schema) : schema_(schema) {
  for (const Column& column : schema.columns) {
    has_numbers_.push_back(std::ranges::any_of(column.names, [](const std::string& name) {
      return name < "A" && parse_number(name).value_or(-1) >= 0;
    }));
  }
  for (const Slot& slot : schema.slots) {
    if (slot.kind == SlotKind::kMember) member_slots_.emplace(slot.source, &slot);
  }
  for (const Counter& counter : schema.counters) {
    if (counter.lists_categories()) {
      counters_.emplace(counter.parts[0].column, &counter);
    }
  }
}

std::string_view CsvCategories::to_hash(size_t column, std::string_view cell) const {
  const std::string_view bare = trimmed(cell);
  return bare.size() == cell.size() || knows_hash(column, cell) ? cell : bare;
}

bool CsvCategories::knows_hash(size_t column, std::string_view text) const {
  const double hash = catboost_hash(text);
  for (auto [slot, end] = member_slots_.equal_range(column); slot != end; ++slot) {
    if (std::ranges::binary_search(slot->second->members, hash)) return true;
  }
  for (auto [counter, end] = counters_.equal_range(column); counter != end; ++counter) {
    const double* const input = &hash;
    uint32_t entry = 0;
    find_entries(*counter->second, {&input, 1}, 1, &entry);
    if (entry < counter->second->hashes.size()) return true;
  }
  return false;
}

bool CsvCategories::is_trained(size_t column, std::string_view cell, char decimal_mark) const {
  const Coding coding = schema_.columns[column].coding;
  if (coding == Coding::kNumber) return false;
  if (coding == Coding::kHash) return knows_hash(column, to_hash(column, cell));
  std::call_once(has_coders_, [&] {
    for (size_t at = 0; at < schema_.columns.size(); ++at) {
      const Column& model = schema_.columns[at];
      if (has_codes(model)) coders_.try_emplace(at, model, schema_.input);
    }
  });
  const Coder& coder = coders_.at(column);
  if (coding == Coding::kNames) return !cell.empty() && !std::isnan(coder.from_text(cell));
  const std::optional<double> value = parse_number(cell, decimal_mark);
  return value && !std::isnan(coder.from_number(*value));
}

bool CsvCategories::is_code(size_t column, std::string_view cell, char decimal_mark) const {
  cell = trimmed(cell);
  const auto is_digit = [&](size_t at) {
    return at < cell.size() && cell[at] >= '0' && cell[at] <= '9';
  };
  if (!is_digit(0) || (cell[0] == '0' && is_digit(1))) return false;
  const Column& model = schema_.columns[column];
  const std::optional<double> value = parse_number(cell, decimal_mark);
  return value && is_position(*value, model.names.size() + model.values.size());
}

bool CsvCategories::is_ambiguous(size_t column) const {
  const Column& model = schema_.columns[column];
  const size_t count = model.names.size() + model.values.size();
  for (size_t code = 0; code < count; ++code) {
    const double value =
        model.names.empty() ? model.values[code] : parse_number(model.names[code]).value_or(-1);
    if (is_position(value, count) && value != static_cast<double>(code)) return true;
  }
  return false;
}

}  // namespace deepwood
