#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// Cuts text into records, and records into cells. All text needs InputWindow's padding.
namespace deepwood {

// One row's text: a line, or several if a quoted cell holds line ends.
struct Record {
  char* text;
  uint32_t size;
  bool has_quotes;
  uint64_t line;  // where it starts, from 1

  std::string_view view() const { return {text, size}; }
};

// From the first of some consecutive records to the last.
inline std::string_view text_of(std::span<const Record> records) {
  if (records.empty()) return {};
  return {records.front().text, records.back().text + records.back().size};
}

// Finds the records of a text that arrives in parts. Lines end in LF, CRLF or CR.
class RecordScanner {
 public:
  // With no `delimiter`, quotes mean nothing.
  explicit RecordScanner(char delimiter = '\0') : delimiter_(delimiter) {}

  // From here on, each blank line that has a record after it gives an empty record.
  void report_blank_lines() { report_blanks_ = true; }
  size_t unreported_blank_lines() const { return blanks_; }
  uint64_t line() const { return line_; }

  struct Found {
    size_t records = 0;
    size_t bytes = 0;  // the next call's text starts after these
  };
  // Stops when `records` is full, when `enough_bytes` are passed, or before an incomplete record.
  Found scan(std::span<char> text, bool ended, std::span<Record> records,
             size_t enough_bytes = SIZE_MAX);

 private:
  bool is_blank(const char* text, const char* end) const;

  char delimiter_;
  bool report_blanks_ = false;
  bool after_return_ = false;
  size_t blanks_ = 0;
  uint64_t line_ = 1;
};

inline constexpr size_t kBrokenQuotes = SIZE_MAX;

// Returns the number of cells, or kBrokenQuotes, and stores as many as fit. Quotes are removed in
// place, so a record can be split only once.
size_t split_cells(const Record& record, char delimiter, std::span<std::string_view> cells);

// Splits copies of records, which leaves them as they are.
class CellPreview {
 public:
  // Empty if the quotes are broken or there are more than `most` cells. Valid until the next call.
  std::span<const std::string_view> split(const Record& record, char delimiter, size_t most);

 private:
  std::string text_;
  std::vector<std::string_view> cells_;
};

}  // namespace deepwood
