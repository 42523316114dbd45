#include "src/rows/files/records.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "src/rows/files/byte_finder.h"

namespace deepwood {
namespace {

bool is_line_end(char c) { return c == '\n' || c == '\r'; }

char* skip_spaces(char* text, const char* end, char delimiter) {
  while (text != end && *text != delimiter && (*text == ' ' || *text == '\t')) ++text;
  return text;
}

// The quote that closes the cell opened at `open`, or `end`. Two in a row stand for one.
char* closing_quote(char* open, char* end) {
  char* at = std::find(open + 1, end, '"');
  while (end - at > 1 && at[1] == '"') at = std::find(at + 2, end, '"');
  return at;
}

// Where a record that has quotes ends, or `end`. A quote opens only at the start of a cell. If it
// does not close at the end of one, the record stops at that line's end, so that a stray quote
// spoils one row and not those after it.
char* quoted_record_end(char* text, char* end, char delimiter, bool ended) {
  for (;; ++text) {
    text = skip_spaces(text, end, delimiter);
    if (text != end && *text == '"') {
      char* const open = text;
      char* const close = closing_quote(open, end);
      if (close == end) return ended ? std::find_if(open, end, is_line_end) : end;
      text = skip_spaces(close + 1, end, delimiter);
      if (text != end && *text != delimiter && !is_line_end(*text)) {
        return std::find_if(open, end, is_line_end);
      }
    }
    while (text != end && *text != delimiter && !is_line_end(*text)) ++text;
    if (text == end || *text != delimiter) return text;
  }
}

size_t count_line_ends(const char* text, const char* end) {
  size_t count = 0;
  for (; text < end; text += kScanWidth) {
    for (uint64_t mask = match_bytes_before(text, end, '\n', '\r'); mask != 0; mask &= mask - 1) {
      const char* at = text + std::countr_zero(mask);
      count += *at == '\n' || at[1] != '\n';
    }
  }
  return count;
}

// Halves the doubled quotes, in place.
std::string_view unescape(char* text, const char* end) {
  char* out = text;
  for (const char* in = text; in < end; in += *in == '"' ? 2 : 1) *out++ = *in;
  return {text, static_cast<size_t>(out - text)};
}

size_t split_quoted(char* text, char* end, char delimiter, std::span<std::string_view> cells) {
  for (size_t count = 1;; ++count, ++text) {
    std::string_view cell;
    if (char* open = skip_spaces(text, end, delimiter); open != end && *open == '"') {
      char* const close = closing_quote(open, end);
      if (close == end) return kBrokenQuotes;
      text = skip_spaces(close + 1, end, delimiter);
      if (text != end && *text != delimiter) return kBrokenQuotes;
      cell = unescape(open + 1, close);
    } else {
      char* const stop = std::find(text, end, delimiter);
      cell = {text, static_cast<size_t>(stop - text)};
      text = stop;
    }
    if (count <= cells.size()) cells[count - 1] = cell;
    if (text == end) return count;
  }
}

}  // namespace

bool RecordScanner::is_blank(const char* text, const char* end) const {
  return std::all_of(text, end, [&](char c) { return c != delimiter_ && (c == ' ' || c == '\t'); });
}

RecordScanner::Found RecordScanner::scan(std::span<char> text, bool ended,
                                         std::span<Record> records, size_t enough_bytes) {
  char* start = text.data();
  char* const end = start + text.size();
  const char* const enough = start + std::min(enough_bytes, text.size());
  LineEndFinder finder(start, end, delimiter_ != '\0' ? '"' : '\n');
  size_t count = 0;
  while (start < enough && count < records.size()) {
    char* stop = finder.next();
    const bool has_quotes = stop != end && *stop == '"';
    if (has_quotes) {
      stop = quoted_record_end(start, end, delimiter_, ended);
      if (stop != end) finder.restart(stop + 1);
    }
    if (stop == end && !ended) break;

    if (after_return_ && stop == start && *stop == '\n') {
      // The second half of a CRLF, which may arrive long after the first.
    } else if (is_blank(start, stop)) {
      blanks_ += report_blanks_;
      ++line_;
    } else {
      for (; blanks_ > 0 && count < records.size(); --blanks_) {
        records[count++] = {start, 0, false, line_ - blanks_};
      }
      if (count == records.size()) break;
      records[count++] = {start, static_cast<uint32_t>(stop - start), has_quotes, line_};
      line_ += 1 + (has_quotes ? count_line_ends(start, stop) : 0);
    }
    after_return_ = stop != end && *stop == '\r';
    start = stop == end ? end : stop + 1;
  }
  return {count, static_cast<size_t>(start - text.data())};
}

size_t split_cells(const Record& record, char delimiter, std::span<std::string_view> cells) {
  char* const end = record.text + record.size;
  if (record.has_quotes) return split_quoted(record.text, end, delimiter, cells);
  size_t count = 0;
  const char* start = record.text;
  const auto add = [&](const char* stop) {
    if (count < cells.size()) cells[count] = {start, static_cast<size_t>(stop - start)};
    ++count;
    start = stop + 1;
  };
  for (const char* block = start; block < end; block += kScanWidth) {
    for (uint64_t mask = match_bytes_before(block, end, delimiter); mask != 0; mask &= mask - 1) {
      add(block + std::countr_zero(mask));
    }
  }
  add(end);
  return count;
}

std::span<const std::string_view> CellPreview::split(const Record& record, char delimiter,
                                                     size_t most) {
  text_.assign(record.view());
  text_.append(kScanWidth, '\0');
  cells_.resize(std::min<size_t>(most, 1 + std::ranges::count(record.view(), delimiter)));
  const size_t count =
      split_cells({text_.data(), record.size, record.has_quotes, record.line}, delimiter, cells_);
  return std::span(cells_).first(count <= cells_.size() ? count : 0);
}

}  // namespace deepwood
