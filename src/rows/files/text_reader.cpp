#include "src/rows/files/text_reader.h"

#include <algorithm>

#include "io/base/error.h"
#include "io/base/size.h"
#include "src/rows/files/formats.h"

namespace deepwood {

void await_line(InputWindow& input, uint64_t line) {
  if (input.at_limit()) {
    fail(ErrorKind::kBadRows, "{}, line {}: the row is longer than {}, or a quote never closes",
         input.name(), line, format_size(InputWindow::kLargest));
  }
  try {
    input.extend(true);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kBudget) throw;
    fail(ErrorKind::kBudget, "{}, line {}: the row is very long, or a quote never closes: {}",
         input.name(), line, error.what());
  }
}

void TextReader::allocate(size_t memory, size_t row_bytes, size_t text_width) {
  constexpr size_t kUsualRecordBytes = 48;
  constexpr size_t kUsualTextBytes = 8;
  Budget& budget = setting_.budget;
  records_ = {budget, input_->capacity() / kUsualRecordBytes};
  memory -= std::min(memory, records_.span().size_bytes());
  row_bytes += sizeof(uint64_t) + text_width * (sizeof(std::string_view) + kUsualTextBytes);
  const size_t rows = rows_that_fit(setting_.limits, memory, row_bytes);
  lines_ = {budget, rows};
  texts_ = {budget, rows * text_width};
  saved_ = {budget, rows * text_width * kUsualTextBytes};
  text_width_ = text_width;
}

RowBatch TextReader::next(BadRows& bad) {
  size_t rows = 0;
  saved_rows_ = saved_bytes_ = 0;
  while (rows < capacity() && room(rows) > 0 && !bad.ends_the_job()) {
    auto records = records_.span().first(std::min(records_.size(), capacity() - rows));
    const auto found = scanner_.scan(input_->text(), input_->ended(), records, room(rows));
    input_->consume(found.bytes);
    if (found.records > 0) {
      records = records.first(select(records.first(found.records)));
      for (size_t i = 0; i < records.size(); ++i) lines_[rows + i] = records[i].line;
      parse(records, rows, bad);
      rows += records.size();
    } else if (found.bytes > 0) {
      continue;
    } else if (input_->ended()) {
      if (rows == 0) at_end();
      break;
    } else if (rows == 0) {
      await_line(*input_, scanner_.line());
    } else if (rows >= setting_.limits.enough_rows || !save_texts(rows) || !input_->extend(false)) {
      break;
    }
  }
  RowBatch batch = finish(rows);
  batch.kept = texts_.data();
  batch.kept_stride = text_width_;
  return batch;
}

bool TextReader::save_texts(size_t rows) {
  for (std::string_view& text : std::span(texts(saved_rows_), texts(rows))) {
    if (text.empty()) continue;
    if (text.size() > saved_.size() - saved_bytes_) return false;
    char* const copy = saved_.data() + saved_bytes_;
    saved_bytes_ += text.copy(copy, text.size());
    text = {copy, text.size()};
  }
  saved_rows_ = rows;
  return true;
}

std::string TextReader::place(size_t row) const {
  return fmt::format("{}, line {}", input_->name(), lines_[row]);
}

}  // namespace deepwood
