#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "io/base/budget.h"
#include "layout/model/head.h"
#include "src/rows/files/bad_rows.h"
#include "src/rows/files/row_reader.h"

namespace deepwood {

// What each row's answer is made of.
struct AnswerShape {
  size_t width = 1;
  Precision type = Precision::kFloat64;
  bool whole_numbers = false;
  std::span<const Target> targets;  // if any, each number is a position among a target's labels
  // Columns are named `stem`, or with several, `stem`_0 and so on, or `stem`_ and each suffix.
  std::string stem;
  std::span<const std::string> suffixes;
};

struct AnswerOptions {
  std::vector<std::string> kept_names;
  bool allows_bad_rows = false;
  bool verbatim = false;  // write text as it is, even if a spreadsheet would run it as a formula
  bool omits_header = false;
};

// Writes answers to a file, which appears only on `commit`, or to standard output. A reader that
// closes the pipe throws kCancelled.
class AnswerWriter {
 public:
  // What a writer takes from the budget.
  static constexpr size_t kMemory = 32 << 10;

  virtual ~AnswerWriter() = default;
  // `answers` has a row for each of the batch's. They reach a pipe before this returns.
  virtual void write(const RowBatch& batch, const void* answers, const BadRows& bad) = 0;
  // Whether the output says why a bad row has no answer.
  virtual bool gives_reasons() const = 0;
  virtual void commit() = 0;
};

// NumPy's format if the path ends in .npy, and otherwise CSV. The path "-" is standard output.
std::unique_ptr<AnswerWriter> open_answers(const std::string& path, const AnswerShape& shape,
                                           const AnswerOptions& options, Budget& budget);

// CSV, appended to `text`, which must outlive the writer.
std::unique_ptr<AnswerWriter> open_csv_text_answers(std::string& text, const AnswerShape& shape,
                                                    const AnswerOptions& options, Budget& budget);

// The writers behind `open_answers`.
std::unique_ptr<AnswerWriter> open_csv_answers(const std::string& path, const AnswerShape& shape,
                                               const AnswerOptions& options, Budget& budget);
std::unique_ptr<AnswerWriter> open_npy_answers(const std::string& path, const AnswerShape& shape,
                                               const AnswerOptions& options, Budget& budget);

}  // namespace deepwood
