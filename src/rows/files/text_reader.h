#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "src/rows/files/charged_array.h"
#include "src/rows/files/input_window.h"
#include "src/rows/files/records.h"
#include "src/rows/files/row_reader.h"

namespace deepwood {

// How many lines that are not blank may settle what a file is.
inline constexpr size_t kOpeningLines = 64;

// Waits for more of the record that starts at `line`. Throws if it is already too long.
void await_line(InputWindow& input, uint64_t line);

// What readers of a row a line share: it gathers batches, and leaves the parsing to a subclass.
class TextReader : public RowReader {
 public:
  size_t capacity() const final { return lines_.size(); }
  RowBatch next(BadRows& bad) final;
  std::string place(size_t row) const final;
  std::optional<double> share_done() const final { return input_->share_consumed(); }

 protected:
  TextReader(std::unique_ptr<InputWindow> input, const ReadSetting& setting)
      : setting_(setting), input_(std::move(input)) {}

  // Sets the capacity. Each row has `text_width` texts, the kept ones first, and takes the subclass
  // `row_bytes`, of the `memory` that it has left.
  void allocate(size_t memory, size_t row_bytes, size_t text_width);
  std::string_view* texts(size_t row) const { return texts_.data() + row * text_width_; }
  size_t text_width() const { return text_width_; }

  // Moves the records that are rows to the front, and counts them.
  virtual size_t select(std::span<Record> records) = 0;
  // Makes `records` the batch's rows from `first` on. Texts may point into the records.
  virtual void parse(std::span<const Record> records, size_t first, BadRows& bad) = 0;
  // About how much more text a batch of that many rows can take; 0 if none.
  virtual size_t room(size_t /*rows*/) const { return SIZE_MAX; }
  virtual RowBatch finish(size_t rows) = 0;
  virtual void at_end() {}

  ReadSetting setting_;
  std::unique_ptr<InputWindow> input_;
  RecordScanner scanner_;

 private:
  bool save_texts(size_t rows);

  ChargedArray<Record> records_;
  ChargedArray<uint64_t> lines_;
  ChargedArray<std::string_view> texts_;
  size_t text_width_ = 0;
  // Copies of the texts of the first rows, for when a batch outlasts the window.
  ChargedArray<char> saved_;
  size_t saved_rows_ = 0;
  size_t saved_bytes_ = 0;
};

}  // namespace deepwood
