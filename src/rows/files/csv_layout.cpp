#include "src/rows/files/csv_layout.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>
#include <string>

#include "io/base/error.h"
#include "src/rows/column_names.h"
#include "src/rows/files/numbers.h"
#include "src/rows/files/text_reader.h"
#include "src/rows/text.h"

namespace deepwood {
namespace {

using Cells = std::span<const std::string_view>;

constexpr size_t kMostOtherColumns = 100'000;

bool is_number(std::string_view cell) { return parse_number(cell, '.') || parse_number(cell, ','); }
bool is_empty(std::string_view cell) { return trimmed(cell).empty(); }

// A line of mostly numbers is data, and is never passed over as a title.
bool mostly_numbers(Cells cells) {
  const auto missing = std::ranges::count_if(cells, means_missing);
  const auto numbers = std::ranges::count_if(
      cells, [](std::string_view cell) { return !means_missing(cell) && is_number(cell); });
  return 2 * numbers > std::ssize(cells) - missing;
}

// 0,1,2,...: the header that pandas writes for columns with no names.
bool counts_from_zero(Cells cells) {
  for (size_t i = 0; i < cells.size(); ++i) {
    if (cells[i] != std::to_string(i)) return false;
  }
  return cells.size() > 2;
}

// One line that is not blank, cut at one delimiter.
struct Line {
  Cells cells;
  uint64_t number;
  bool is_first;
  char delimiter;
};

// Why a line is neither the header nor the first row. The closest miss is the one to report.
struct Miss {
  size_t closeness = 0;
  std::string message;
};

class LayoutSearch {
 public:
  LayoutSearch(InputWindow& input, const ReadSetting& setting, const CsvCategories& categories)
      : input_(input),
        setting_(setting),
        schema_(setting.schema),
        options_(setting.options),
        categories_(categories) {
    // The comma comes last, since it is the one that also turns up inside cells.
    delimiters_ = options_.delimiter != '\0'     ? std::string(1, options_.delimiter)
                  : options_.decimal_mark == ',' ? "\t;|"
                  : schema_.columns.size() == 1  ? ",\t;|"
                                                 : "\t;|,";
  }

  CsvLayout run(RecordScanner& scanner) {
    for (;;) {
      bool complete = true;
      miss_ = {};
      if (auto layout = search(scanner, complete)) return *std::move(layout);
      if (complete || input_.ended()) break;
      await_line(input_, 1);
    }
    if (miss_.message.empty()) fail(ErrorKind::kBadRows, "{}: the file is empty", input_.name());
    throw Error(ErrorKind::kBadRows, miss_.message);
  }

 private:
  // Tries each line with each delimiter, down to the first line of data. `complete` says whether
  // more input could change the outcome.
  std::optional<CsvLayout> search(RecordScanner& result, bool& complete) {
    struct Cursor {
      RecordScanner scanner;
      size_t bytes = 0;
    };
    std::vector<Cursor> cursors;
    for (const char delimiter : delimiters_) cursors.push_back({RecordScanner(delimiter)});
    for (size_t index = 0; index < kOpeningLines; ++index) {
      bool any_line = false;
      bool is_data = false;
      for (size_t d = 0; d < cursors.size(); ++d) {
        const Cursor before = cursors[d];
        Record record{};
        const auto found = cursors[d].scanner.scan(input_.text().subspan(before.bytes),
                                                   input_.ended(), {&record, 1});
        if (found.records == 0) {
          cursors[d] = before;
          continue;
        }
        any_line = true;
        cursors[d].bytes += found.bytes;
        const size_t most = schema_.columns.size() + kMostOtherColumns;
        const Line line{preview_.split(record, delimiters_[d], most), record.line, index == 0,
                        delimiters_[d]};
        if (auto layout = try_line(line)) {
          const Cursor& start = layout->has_header ? cursors[d] : before;
          input_.consume(start.bytes);
          result = start.scanner;
          return layout;
        }
        is_data = is_data || mostly_numbers(line.cells);
      }
      complete = any_line;
      if (!any_line || is_data || by_position_only()) break;
    }
    return std::nullopt;
  }

  bool by_position_only() const {
    return options_.header == HeaderRule::kNo || options_.header == HeaderRule::kSkip;
  }

  std::optional<CsvLayout> try_line(const Line& line) {
    if (line.cells.empty()) {
      return miss(line, 0, "a quote does not close where its cell ends, or cells are too many");
    }
    // Any absent delimiter leaves one cell, so that is no sign of the right one.
    if (line.cells.size() == 1 && line.delimiter != delimiters_.front()) return std::nullopt;
    const size_t named = by_position_only() ? 0 : count_named_columns(schema_, line.cells);
    const bool is_header = options_.header == HeaderRule::kYes || !mostly_numbers(line.cells)
                               ? named > 0
                               : named == schema_.columns.size() && has_column_names(schema_);
    if (!is_header) return by_position(line);
    try {
      return by_name(line);
    } catch (const Error& error) {
      // A category in the first row may happen to be a column's name.
      auto row = line.is_first && named == 1 ? by_position(line) : std::nullopt;
      if (row && !row->has_header && schema_.columns.size() > 2) return row;
      return miss(line, kCloseAsAName + named, error.what());
    }
  }

  CsvLayout by_name(const Line& line) const {
    CsvLayout layout(line.delimiter, line.cells.size());
    layout.has_header = true;
    layout.columns = match_columns(schema_, line.cells);
    layout.kept = find_all(options_.keep, line.cells, true);
    layout.offsets = find_all(options_.offsets, line.cells, true);
    layout.has_other_columns =
        line.cells.size() - std::ranges::count_if(line.cells, is_empty) > layout.columns.size();
    return layout;
  }

  std::optional<CsvLayout> by_position(const Line& line) {
    CsvLayout layout(line.delimiter, line.cells.size());
    try {
      const bool may_be_header = options_.header != HeaderRule::kNo && !mostly_numbers(line.cells);
      layout.kept = find_all(options_.keep, line.cells, may_be_header);
      layout.offsets = find_all(options_.offsets, line.cells, may_be_header);
      place_columns(line.cells, layout);
    } catch (const Error& error) {
      return miss(line, std::min(line.cells.size(), kCloseAsAWidth - 1), error.what());
    }
    try {
      layout.has_header = is_header(line, layout);
    } catch (const Error& error) {
      return miss(line, kCloseAsAWidth, error.what());
    }
    if (!layout.has_header && !line.is_first) return std::nullopt;  // a line above may be a row
    if (layout.has_header && options_.header == HeaderRule::kAuto && layout.columns.size() > 1) {
      setting_.notify(fmt::format(
          "{}, line {}: the model has no column names, so the columns must be in training's order",
          input_.name(), line.number));
    }
    layout.has_other_columns =
        layout.has_header && layout.width - layout.ends_in_delimiter > layout.columns.size();
    return layout;
  }

  // The model's columns are the cells, in order, less the offsets and, if need be, the kept ones.
  void place_columns(Cells cells, CsvLayout& layout) const {
    const size_t wanted = schema_.columns.size();
    for (const bool less_kept : {true, false}) {
      layout.columns.clear();
      for (uint32_t cell = 0; cell < cells.size(); ++cell) {
        if (std::ranges::count(layout.offsets, cell) == 0 &&
            !(less_kept && std::ranges::count(layout.kept, cell) > 0)) {
          layout.columns.push_back(cell);
        }
      }
      layout.ends_in_delimiter = layout.columns.size() == wanted + 1 &&
                                 layout.columns.back() == cells.size() - 1 &&
                                 is_empty(cells.back());
      if (layout.ends_in_delimiter) layout.columns.pop_back();
      if (layout.columns.size() == wanted) return;
    }
    fail(ErrorKind::kBadRows, "{} column{}, but the model takes {}; {}", layout.columns.size(),
         layout.columns.size() == 1 ? "" : "s", wanted,
         cells.size() == 1
             ? "if the delimiter is not a comma, semicolon, tab or |, give --delimiter"
         : has_column_names(schema_)
             ? "to match them by name, add a header with the model's names (see `deepwood inspect`)"
             : "they are matched by position, apart from any named by --keep or --offset");
  }

  // For a line that has none of the model's names.
  bool is_header(const Line& line, const CsvLayout& layout) const {
    if (by_position_only()) return options_.header == HeaderRule::kSkip;
    size_t values = 0;     // cells that the column takes
    size_t words = 0;      // cells that it cannot take
    size_t strangers = 0;  // cells that may be a name, or a category that training never saw
    for (size_t column = 0; column < layout.columns.size(); ++column) {
      const std::string_view cell = line.cells[layout.columns[column]];
      if (means_missing(cell)) continue;
      const bool suits = is_number(cell) || categories_.is_trained(column, cell);
      ++(suits ? values : holds_text(schema_.columns[column]) ? strangers : words);
    }
    const bool all_text = words + strangers == layout.columns.size();
    const bool named = has_column_names(schema_);
    if (options_.header == HeaderRule::kYes || (all_text && words > 0)) {
      if (!named) return true;
      fail(ErrorKind::kBadRows,
           "the header has none of the model's columns, such as {}; rename them, or give "
           "--header skip to match by position",
           quoted_text(schema_.columns.front().name));
    }
    if (all_text || (!named && counts_from_zero(line.cells))) {
      fail(ErrorKind::kBadRows,
           "this could be a header or a row; give --header yes or --header no");
    }
    if (words > 0 && values == 0 && line.is_first) {
      fail(ErrorKind::kBadRows, "this is neither a full header nor a row of numbers");
    }
    return false;
  }

  static std::vector<uint32_t> find_all(std::span<const std::string> wanted, Cells cells,
                                        bool may_be_header) {
    std::vector<uint32_t> found;
    for (const std::string& name : wanted) found.push_back(find(name, cells, may_be_header));
    return found;
  }

  // By exact name, then ignoring case and spaces, then as a number from 1.
  static uint32_t find(std::string_view name, Cells cells, bool may_be_header) {
    for (const bool exactly : {true, false}) {
      const auto matches = [&](std::string_view cell) {
        return exactly ? cell == name : folded(cell) == folded(name);
      };
      const auto count = may_be_header ? std::ranges::count_if(cells, matches) : 0;
      if (count == 1) return std::ranges::find_if(cells, matches) - cells.begin();
      if (count > 1) fail(ErrorKind::kBadRows, "{} columns are named {}", count, quoted_text(name));
    }
    uint32_t number = 0;
    const char* const end = name.data() + name.size();
    if (std::from_chars(name.data(), end, number).ptr != end || number == 0 ||
        number > cells.size()) {
      fail(ErrorKind::kBadRows, "there is no column {}; give a name from the header, or 1 to {}",
           quoted_text(name), cells.size());
    }
    return number - 1;
  }

  std::nullopt_t miss(const Line& line, size_t closeness, std::string_view cause) {
    // Below a line that was a miss itself, only a likely header says more.
    const bool says_more = line.is_first || closeness >= kCloseAsAWidth ||
                           (miss_.closeness <= 1 && !mostly_numbers(line.cells));
    if (miss_.message.empty() || (closeness > miss_.closeness && says_more)) {
      miss_ = {closeness, fmt::format("{}, line {}: {}", input_.name(), line.number, cause)};
    }
    return std::nullopt;
  }

  static constexpr size_t kCloseAsAWidth = size_t{1} << 30;
  static constexpr size_t kCloseAsAName = size_t{1} << 31;

  InputWindow& input_;
  const ReadSetting& setting_;
  const Schema& schema_;
  const ReadOptions& options_;
  const CsvCategories& categories_;
  std::string delimiters_;
  CellPreview preview_;
  Miss miss_;
};

}  // namespace

CsvLayout read_csv_layout(InputWindow& input, const ReadSetting& setting,
                          const CsvCategories& categories, RecordScanner& scanner) {
  return LayoutSearch(input, setting, categories).run(scanner);
}

}  // namespace deepwood
