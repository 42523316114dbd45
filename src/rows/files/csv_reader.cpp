#include <algorithm>
#include <atomic>
#include <cmath>
#include <limits>
#include <utility>
#include <vector>

#include "io/base/error.h"
#include "src/rows/column_names.h"
#include "src/rows/files/csv_cells.h"
#include "src/rows/files/csv_layout.h"
#include "src/rows/files/csv_notation.h"
#include "src/rows/files/formats.h"
#include "src/rows/files/text_reader.h"
#include "src/rows/text.h"

namespace deepwood {
namespace {

// Whether the model sees only the float32 of each number, so that a batch can store just that.
bool rounds_all_input(const Schema& schema) {
  return schema.keys == Precision::kFloat32 && schema.raw_columns.empty() &&
         schema.transforms.empty() && std::isnan(schema.input.missing_marker) &&
         schema.input.tiny == 0 &&
         std::ranges::count(schema.columns, Coding::kValues, &Column::coding) == 0;
}

// Numbers go row after row, a place for every column; categories go among the row's texts.
template <class Number>
class CsvReader final : public TextReader {
 public:
  CsvReader(std::unique_ptr<InputWindow> input, const ReadSetting& setting)
      : TextReader(std::move(input), setting),
        schema_(setting.schema),
        options_(setting.options),
        categories_(schema_),
        layout_(read_csv_layout(*input_, setting, categories_, scanner_)),
        cells_{schema_, categories_},
        mark_is_known_(options_.decimal_mark != '\0' || layout_.delimiter == ',') {
    if (options_.decimal_mark != '\0') cells_.decimal_mark = options_.decimal_mark;
    cells_.form_is_assumed = options_.categories == CategoryForm::kAuto;
    if (layout_.width == 1) scanner_.report_blank_lines();

    const size_t columns = schema_.columns.size();
    const size_t lists = columns * (sizeof(Field) + sizeof(ColumnView)) +
                         layout_.width * sizeof(std::string_view) * setting.threads.size();
    lists_memory_ = setting.budget.reserve(lists, "the columns of a row");
    const size_t text_columns = std::ranges::count_if(schema_.columns, holds_text);
    allocate(setting.limits.memory - std::min(lists, setting.limits.memory),
             columns * sizeof(Number) + layout_.offsets.size() * sizeof(double),
             layout_.kept.size() + text_columns);
    numbers_ = {setting.budget, capacity() * columns};
    offsets_ = {setting.budget, capacity() * layout_.offsets.size()};
  }

 private:
  struct Field {
    uint32_t column;
    uint32_t cell;
  };

  // A row of bare delimiters is a spreadsheet's padding if even its id or target is empty.
  // Otherwise it is what pandas writes for a row of missing values.
  size_t select(std::span<Record> records) override {
    const auto is_padding = [&](const Record& record) {
      if (layout_.width == 1 || !is_all_empty(record)) return false;
      if (!std::exchange(saw_empty_row_, true)) {
        setting_.notify(fmt::format("{}, line {}: every cell is empty; such rows are {}",
                                    input_->name(), record.line,
                                    layout_.has_other_columns ? "passed over, like blank lines"
                                                              : "scored, with all values missing"));
      }
      return layout_.has_other_columns;
    };
    return std::remove_if(records.begin(), records.end(), is_padding) - records.begin();
  }

  bool is_all_empty(const Record& record) const {
    return record.size + 1 == layout_.width &&
           record.view().find_first_not_of(layout_.delimiter) == std::string_view::npos;
  }

  void parse(std::span<const Record> records, size_t first, BadRows& bad) override {
    if (records.empty()) return;
    if (!mark_is_known_) {
      const char mark = find_decimal_mark(records, layout_, schema_, input_->name());
      mark_is_known_ = mark != '\0';
      if (mark_is_known_) cells_.decimal_mark = mark;
    }
    if (!planned_) plan(holds_codes(records));

    constexpr size_t kTaskBytes = 32 << 10;
    const size_t tasks = 1 + text_of(records).size() / kTaskBytes;
    std::atomic<size_t> next = 0;
    setting_.threads.run(std::min(tasks, setting_.threads.size()), [&](size_t) {
      std::vector<std::string_view> cells(layout_.width);
      for (size_t task = 0; (task = next++) < tasks;) {
        const size_t begin = records.size() * task / tasks;
        const size_t end = records.size() * (task + 1) / tasks;
        parse_rows(records.subspan(begin, end - begin), first + begin, cells, bad);
      }
    });
  }

  void parse_rows(std::span<const Record> records, size_t row, std::span<std::string_view> cells,
                  BadRows& bad) const {
    const bool in_ascii = !names_.empty() && is_ascii(text_of(records));
    for (const Record& record : records) {
      try {
        parse_row(record, row, cells, in_ascii);
      } catch (const Error& error) {
        bad.add(row, error.what());
        blank_row(row);
      }
      ++row;
    }
  }

  bool holds_codes(std::span<const Record> records) const {
    if (!cells_.form_is_assumed) return options_.categories == CategoryForm::kCodes;
    if (layout_.has_header || !schema_.input.arrays_hold_codes ||
        std::ranges::none_of(schema_.columns, has_codes)) {
      return false;
    }
    constexpr size_t kEnoughRows = 1000;
    records = records.first(std::min(records.size(), kEnoughRows));
    if (!rows_hold_codes(records, layout_, schema_, categories_, cells_.decimal_mark)) return false;
    for (size_t column = 0; column < schema_.columns.size(); ++column) {
      if (!categories_.is_ambiguous(column)) continue;
      setting_.notify(fmt::format(
          "{}: with no header, the numbers in {} are read as codes; if they are the categories "
          "themselves, give --categories values",
          input_->name(), describe_column(schema_, column)));
    }
    return true;
  }

  void plan(bool codes) {
    planned_ = true;
    const size_t columns = schema_.columns.size();
    for (uint32_t column = 0; column < columns; ++column) {
      const Column& model = schema_.columns[column];
      const Field field{column, layout_.columns[column]};
      ColumnView view{.name = {},
                      .type = kType,
                      .data = numbers_.data() + column,
                      .stride = static_cast<ptrdiff_t>(columns * sizeof(Number))};
      if (field.cell == kAbsentColumn) {
        absent_.push_back(field);
        view.holds_codes = true;
      } else if (codes && has_codes(model)) {
        codes_.push_back(field);
        view.holds_codes = true;
      } else if (holds_text(model)) {
        view = {.name = {},
                .type = ValueType::kTextView,
                .data = texts(0) + layout_.kept.size() + names_.size(),
                .stride = static_cast<ptrdiff_t>(text_width() * sizeof(std::string_view))};
        names_.push_back(field);
      } else {
        plain_.push_back(field);
      }
      views_.push_back(view);
    }
    if (std::ranges::none_of(schema_.columns, has_codes) && names_.empty()) views_.clear();
  }

  void parse_row(const Record& record, size_t row, std::span<std::string_view> cells,
                 bool in_ascii) const {
    const size_t count = split_cells(record, layout_.delimiter, cells);
    std::string_view* text = texts(row);
    // Even a ragged row keeps its id, where it has a cell in that place.
    for (const uint32_t cell : layout_.kept) {
      *text++ = count != kBrokenQuotes && cell < count ? cells[cell] : std::string_view();
    }
    if (count != layout_.width || record.size == 0 ||
        (layout_.ends_in_delimiter && !trimmed(cells.back()).empty())) {
      refuse_shape(record, count);
    }
    Number* const numbers = &numbers_[row * layout_.columns.size()];
    for (const auto [column, cell] : plain_) numbers[column] = cells_.number(column, cells[cell]);
    for (const auto [column, cell] : codes_) numbers[column] = cells_.code(column, cells[cell]);
    for (const auto [column, cell] : absent_) numbers[column] = 0;
    for (const auto [column, cell] : names_) {
      *text++ = cells_.category(column, cells[cell], in_ascii);
    }
    while (text != texts(row + 1)) *text++ = {};
    for (size_t i = 0; i < layout_.offsets.size(); ++i) {
      offsets_[row * layout_.offsets.size() + i] =
          cells_.offset(options_.offsets[i], cells[layout_.offsets[i]]);
    }
  }

  [[noreturn]] void refuse_shape(const Record& record, size_t count) const {
    if (count == kBrokenQuotes) {
      fail(ErrorKind::kBadRows, "a quote does not close where its cell ends");
    }
    if (record.size == 0) {
      fail(ErrorKind::kBadRows,
           "in a file of one column a blank line could be a missing value; write NA, or remove it");
    }
    if (count == layout_.width) {
      fail(ErrorKind::kBadRows,
           "the last cell has a value, which is one more than the model takes");
    }
    fail(ErrorKind::kBadRows, "{} cell{}, but the {} has {}{}", count, count == 1 ? "" : "s",
         layout_.has_header ? "header" : "first row", layout_.width,
         count > layout_.width && layout_.delimiter == ','
             ? "; a comma inside a cell needs quotes, and a decimal comma needs --decimal ,"
             : "");
  }

  void blank_row(size_t row) const {
    const size_t columns = layout_.columns.size();
    std::fill_n(&numbers_[row * columns], columns, std::numeric_limits<Number>::quiet_NaN());
    std::fill_n(offsets_.data() + row * layout_.offsets.size(), layout_.offsets.size(), 0);
    std::fill(texts(row) + layout_.kept.size(), texts(row + 1), std::string_view());
  }

  RowBatch finish(size_t rows) override {
    const size_t columns = layout_.columns.size();
    RowBatch batch{.rows = {rows, Table{views_}}};
    if (views_.empty()) {
      batch.rows.data = Matrix{numbers_.data(), kType, columns,
                               static_cast<ptrdiff_t>(columns * sizeof(Number)), sizeof(Number)};
    }
    if (!layout_.offsets.empty()) batch.offsets = offsets_.data();
    return batch;
  }

  void at_end() override {
    if (scanner_.unreported_blank_lines() == 0) return;
    setting_.notify(fmt::format(
        "{}, line {}: blank lines at the end are passed over; write NA for a missing value",
        input_->name(), scanner_.line() - scanner_.unreported_blank_lines()));
  }

  static constexpr ValueType kType =
      sizeof(Number) == sizeof(float) ? ValueType::kFloat32 : ValueType::kFloat64;

  const Schema& schema_;
  const ReadOptions& options_;
  CsvCategories categories_;
  CsvLayout layout_;
  CsvCells cells_;
  bool mark_is_known_;
  bool planned_ = false;
  bool saw_empty_row_ = false;

  Reservation lists_memory_;
  std::vector<Field> plain_;
  std::vector<Field> codes_;
  std::vector<Field> names_;
  std::vector<Field> absent_;      // not in the file, and read by no tree
  std::vector<ColumnView> views_;  // none if a matrix says it all
  ChargedArray<Number> numbers_;
  ChargedArray<double> offsets_;
};

}  // namespace

std::unique_ptr<RowReader> open_csv(std::unique_ptr<InputWindow> input,
                                    const ReadSetting& setting) {
  if (rounds_all_input(setting.schema)) {
    return std::make_unique<CsvReader<float>>(std::move(input), setting);
  }
  return std::make_unique<CsvReader<double>>(std::move(input), setting);
}

}  // namespace deepwood
