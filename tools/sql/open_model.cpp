#include "tools/sql/open_model.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <utility>

#include "src/api/json_number.h"
#include "src/api/model_handle.h"
#include "src/rows/text.h"

namespace deepwood::sql {
namespace {

// What `json_array` marks its results with, so that JSON functions nest them unquoted.
constexpr unsigned kJsonSubtype = 'J';

void append_json_text(std::string& json, std::string_view text) {
  json += '"';
  for (const char c : text) {
    if (c == '"' || c == '\\' || static_cast<unsigned char>(c) < ' ') {
      json += fmt::format("\\u{:04x}", static_cast<int>(c));
    } else {
      json += c;
    }
  }
  json += '"';
}

void append_json_number(std::string& json, double number, bool is_real) {
  is_real ? put_json_number(json, number) : put_json_number(json, static_cast<int64_t>(number));
}

}  // namespace

OpenModel::OpenModel(std::shared_ptr<dw::Context> context, const std::string& location)
    : context_(std::move(context)), model_(location, *context_) {
  describe();
}

OpenModel::OpenModel(std::shared_ptr<dw::Context> context, std::span<const std::byte> blob)
    : context_(std::move(context)),
      blob_memory_(context_->get()->context->budget.reserve(blob.size(), "a copy of the BLOB")),
      blob_(blob.begin(), blob.end()),
      model_(std::span<const std::byte>(blob_), *context_) {
  describe();
}

void OpenModel::describe() {
  info_ = model_.info();
  for (size_t column = 0; column < info_.columns; ++column) {
    columns_.push_back(model_.column(column));
  }
  for (size_t number = 0; number < info_.targets; ++number) {
    auto facts = dw::sized<dw_target_info>();
    dw::check(dw_model_target(model_.get(), number, &facts));
    Target& target = targets_.emplace_back(Target{facts.label_type, {}, {}});
    for (size_t position = 0; position < facts.labels; ++position) {
      const std::string_view text = target.texts.emplace_back(model_.label(position, number));
      target.numbers.push_back(target.type == DW_LABEL_TEXT ? NAN
                                                            : text_to_number(text).value_or(NAN));
    }
  }
}

size_t OpenModel::width(dw_output output) {
  if (widths_[output] == 0) widths_[output] = model_.width(output);
  return widths_[output];
}

void OpenModel::give(sqlite3_context* call, dw_output output, const double* answer) {
  const size_t count = width(output);
  if (count == 1 && output == DW_OUTPUT_LABEL) {
    return give_label(call, static_cast<size_t>(*answer));
  }
  if (count == 1 && output < DW_OUTPUT_LABEL) return sqlite3_result_double(call, *answer);
  json_ = '[';
  for (size_t place = 0; place < count; ++place) {
    if (place != 0) json_ += ',';
    append_json(output, place, answer[place]);
  }
  json_ += ']';
  give_text(call, json_);
  sqlite3_result_subtype(call, kJsonSubtype);
}

void OpenModel::give_label(sqlite3_context* call, size_t position) const {
  const Target& target = targets_[0];
  const std::string_view text = target.texts.at(position);
  const double number = target.numbers[position];
  if (std::isnan(number)) return give_text(call, text);
  if (target.type == DW_LABEL_BOOLEAN) return sqlite3_result_int(call, number != 0 ? 1 : 0);
  int64_t integer = 0;
  if (target.type == DW_LABEL_INTEGER &&
      std::from_chars(text.data(), text.data() + text.size(), integer).ec == std::errc()) {
    return sqlite3_result_int64(call, integer);
  }
  sqlite3_result_double(call, number);
}

void OpenModel::append_json(dw_output output, size_t place, double number) {
  // SHAP values come in doubles, whatever the type in which the framework answers.
  if (output == DW_OUTPUT_SHAP && info_.score_type == DW_FLOAT32)
    number = static_cast<float>(number);
  if (output != DW_OUTPUT_LABEL) return append_json_number(json_, number, output != DW_OUTPUT_LEAF);
  const Target& target = targets_[place];
  const auto position = static_cast<size_t>(number);
  const std::string_view text = target.texts.at(position);
  if (std::isnan(target.numbers[position])) return append_json_text(json_, text);
  if (target.type == DW_LABEL_INTEGER) {
    json_ += text;
  } else {
    append_json_number(json_, target.numbers[position], target.type == DW_LABEL_REAL);
  }
}

size_t OpenModel::find_label(sqlite3_value* label) const {
  const Target& target = targets_[0];
  const int type = sqlite3_value_type(label);
  if (type == SQLITE_INTEGER || type == SQLITE_FLOAT) {
    // Beyond this, neighbouring integers are one double, and only their text tells them apart.
    constexpr double kExact = 0x1p53;
    const double number = sqlite3_value_double(label);
    const auto found = std::ranges::find(target.numbers, number);
    if (found != target.numbers.end() && (type == SQLITE_FLOAT || std::abs(number) < kExact)) {
      return found - target.numbers.begin();
    }
  }
  const std::string_view text = bytes_of(label);
  const auto found = std::ranges::find(target.texts, text);
  if (found != target.texts.end()) return found - target.texts.begin();
  constexpr size_t kListed = 10;
  std::string list;
  for (size_t position = 0; position < std::min(target.texts.size(), kListed); ++position) {
    list += (position == 0 ? "" : ", ") + quoted_text(target.texts[position]);
  }
  fail(ErrorKind::kInvalidArgument, "the model has no label {}; it has {}{}", quoted_text(text),
       list, target.texts.size() > kListed ? " and more" : "");
}

void OpenModel::give_probability(sqlite3_context* call, sqlite3_value* label,
                                 const double* scores) {
  const size_t labels = targets_.size() == 1 ? targets_[0].texts.size() : 0;
  const size_t count = width(DW_OUTPUT_SCORE);
  const bool of_second = labels == 2 && count == 1 && width(DW_OUTPUT_MARGIN) == 1;
  if (count != labels && !of_second) {
    fail(ErrorKind::kInvalidArgument,
         "the model does not give a probability for each label of one target; ask for its scores");
  }
  // Some classifiers have no link. A sum of probabilities may still round a little past 1.
  if (std::any_of(scores, scores + count, [](double p) { return std::abs(p - 0.5) > 0.5001; })) {
    fail(ErrorKind::kInvalidArgument,
         "the model's scores are not probabilities: one is outside 0 to 1");
  }
  if (sqlite3_value_type(label) == SQLITE_NULL) return sqlite3_result_null(call);
  const size_t position = find_label(label);
  if (!of_second) return sqlite3_result_double(call, scores[position]);
  if (position == 1) return sqlite3_result_double(call, *scores);
  sqlite3_result_double(
      call, info_.score_type == DW_FLOAT32 ? 1 - static_cast<float>(*scores) : 1 - *scores);
}

}  // namespace deepwood::sql
