#include "tools/sql/statement.h"

#include <array>
#include <charconv>
#include <cmath>

#include "src/rows/text.h"

namespace deepwood::sql {
namespace {

// A join may name more files than a process can have open.
constexpr size_t kHeldLocations = 256;

// What stands for `text` in a matrix; NaN if nothing does.
double code_of(const OpenModel& model, size_t column, std::string_view text) {
  double code = NAN;
  dw::check(dw_model_category_code(model.library().get(), column, text.data(), text.size(), &code));
  return code;
}

double code_of(const OpenModel& model, size_t column, int64_t integer) {
  std::array<char, 24> digits;
  const char* end = std::to_chars(digits.data(), digits.data() + digits.size(), integer).ptr;
  return code_of(model, column, {digits.data(), static_cast<size_t>(end - digits.data())});
}

std::string_view key_of(const Connection::Handle& handle) {
  return {reinterpret_cast<const char*>(&handle), sizeof handle};
}

}  // namespace

// A join may name more models than the budget holds at once.
template <class Work>
auto Statement::letting_go(const OpenModel* spared, const Work& work) {
  try {
    return work();
  } catch (const std::exception& error) {
    if (!is_over_budget(error)) throw;
    for (Held* held : {&blobs_, &locations_}) {
      std::erase_if(*held,
                    [spared](const auto& entry) { return entry.second.model.get() != spared; });
    }
    return work();
  }
}

const Connection::Opened& Statement::model(sqlite3_value* given) {
  const int type = sqlite3_value_type(given);
  Held& held = type == SQLITE_TEXT ? locations_ : type == SQLITE_BLOB ? blobs_ : handles_;
  const int64_t handle = type == SQLITE_INTEGER ? sqlite3_value_int64(given) : 0;
  std::string_view key = key_of(handle);
  if (type == SQLITE_TEXT) key = bytes_of(given);
  if (type == SQLITE_BLOB) key = blob_header(bytes_of(given));
  if (const auto found = held.find(key); found != held.end()) return found->second;
  if (locations_.size() == kHeldLocations) locations_.clear();
  Connection::Opened opened = letting_go(nullptr, [&] { return connection_.open(given); });
  return held.emplace(key, std::move(opened)).first->second;
}

Connection::Handle Statement::handle(sqlite3_value* given) {
  const Connection::Opened& opened = model(given);
  handles_.emplace(key_of(opened.handle), opened);
  return opened.handle;
}

// Fills `row_`, for the library's cheapest call. False if a cell needs more than a number can say.
bool Statement::encode(const OpenModel& model, std::span<sqlite3_value*> cells) {
  row_.resize(cells.size());
  for (size_t column = 0; column < cells.size(); ++column) {
    const dw_column_info& info = model.columns()[column];
    sqlite3_value* cell = cells[column];
    const int type = sqlite3_value_type(cell);
    double& number = row_[column];
    if (type == SQLITE_NULL || info.used == 0) {
      number = NAN;
      continue;
    }
    if (type != SQLITE_INTEGER && type != SQLITE_FLOAT) {
      number = code_of(model, column, bytes_of(cell));
    } else if (info.coding == DW_CODING_NUMBER) {
      number = sqlite3_value_double(cell);
    } else {
      number = type == SQLITE_INTEGER ? code_of(model, column, sqlite3_value_int64(cell)) : NAN;
    }
    if (std::isnan(number)) return false;
  }
  return true;
}

const double* Statement::predict(OpenModel& model, dw_output output,
                                 std::span<sqlite3_value*> cells) {
  if (cells.size() != model.columns().size()) {
    constexpr size_t kListed = 20;
    std::string names;
    const size_t listed = model.info().has_names != 0 ? model.columns().size() : 0;
    for (const dw_column_info& column : model.columns().first(std::min(listed, kListed))) {
      names += (names.empty() ? ": " : ", ") + quoted_text({column.name.data, column.name.length});
    }
    fail(ErrorKind::kBadRows, "the call gives {} columns, but the model takes {}{}{}", cells.size(),
         model.columns().size(), names, listed > kListed ? " and more" : "");
  }
  answer_.resize(model.width(output));
  const dw_model* library = model.library().get();
  if (connection_.unknown() == DW_UNKNOWN_DEFAULT && encode(model, cells) &&
      dw_predict_row(library, row_.data(), row_.size(), output, answer_.data(), answer_.size()) ==
          DW_OK) {
    return answer_.data();
  }
  table_.reset(cells.size());
  for (size_t column = 0; column < cells.size(); ++column) table_.add(column, cells[column]);
  table_.end_row();
  const Connection::BadRows bad = letting_go(
      &model, [&] { return connection_.predict(model, table_.view(0, 1), output, answer_); });
  if (bad.empty()) return answer_.data();
  if (connection_.bad_rows_are_null()) return nullptr;
  fail(ErrorKind::kBadRows, "{}", bad.begin()->second);
}

}  // namespace deepwood::sql
