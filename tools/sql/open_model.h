#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/base/budget.h"
#include "src/api/deepwood.hpp"
#include "tools/sql/sqlite.h"

namespace deepwood::sql {

// What a function or a column gives: an output of the C API, or one label's probability.
inline constexpr dw_output kProbability = DW_OUTPUT_SHAP + 1;
inline dw_output source_of(dw_output answer) {
  return answer == kProbability ? DW_OUTPUT_SCORE : answer;
}

// A model, and how its answers become SQL values. One thread at a time.
class OpenModel {
 public:
  OpenModel(std::shared_ptr<dw::Context> context, const std::string& location);
  // Copies `blob`, at the expense of the context's budget.
  OpenModel(std::shared_ptr<dw::Context> context, std::span<const std::byte> blob);

  const dw::Model& library() const { return model_; }
  const dw_model_info& info() const { return info_; }
  std::span<const dw_column_info> columns() const { return columns_; }
  // Empty unless it came from a BLOB.
  std::span<const std::byte> blob() const { return blob_; }
  size_t width(dw_output output);

  // Gives `call` one row's answer: a plain value, or a JSON array if there are several.
  void give(sqlite3_context* call, dw_output output, const double* answer);
  void give_probability(sqlite3_context* call, sqlite3_value* label, const double* scores);

 private:
  struct Target {
    dw_label_type type;
    std::vector<std::string_view> texts;
    std::vector<double> numbers;  // NaN for text
  };

  void describe();
  void give_label(sqlite3_context* call, size_t position) const;
  void append_json(dw_output output, size_t place, double number);
  size_t find_label(sqlite3_value* label) const;

  std::shared_ptr<dw::Context> context_;
  Reservation blob_memory_;
  std::vector<std::byte> blob_;
  dw::Model model_;
  dw_model_info info_{};
  std::vector<dw_column_info> columns_;
  std::vector<Target> targets_;
  std::array<size_t, kProbability> widths_{};
  std::string json_;
};

}  // namespace deepwood::sql
