#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>

#include "src/api/pack.h"
#include "src/engine/model.h"
#include "src/query/explain.h"
#include "src/rows/files/answer_writer.h"
#include "src/rows/files/row_reader.h"

// Files of rows, for the front ends. "-" is standard input or output.
namespace deepwood {

struct FileRequest {
  std::string input = "-";
  std::string output = "-";
  Output answers = Output::kScore;
  ReadOptions read;
  std::optional<Unknown> unknown;
  bool allows_bad_rows = false;  // they get an empty answer and a reason, instead of ending the job
  bool verbatim = false;         // see AnswerOptions
  size_t batch_rows = 0;         // 0: what suits the model and the budget
  EarlyExit early_exit = EarlyExit::kAuto;  // these three as in Request
  double tolerance = 0;
  double confidence = Request().confidence;
  // After each batch: the rows so far, and the share of the input, unless it is a pipe.
  std::function<void(uint64_t rows, std::optional<double> share)> on_progress;
};

// Opens a model in a context of its own. If the budget is too small, the error names the least that
// `predict_file` works in, which is more than the model alone would name.
std::unique_ptr<Model> open_for_files(const std::string& path, const ContextOptions& options,
                                      Output output);

// Streams rows through `model` in constant memory, all of it charged to the model's context. An
// output file appears only if the whole job succeeds. What the user should know of the rows, such
// as categories that training never saw, goes to ReadOptions::on_notice.
void predict_file(const Model& model, const FileRequest& request);

// As Range, with names for columns.
struct RangeInFile {
  using End = std::variant<double, std::string>;  // a number, or the file's column that holds one

  std::string column;  // the model's: a name, or a number from 1
  End low;
  End high;
  bool relative = false;
};

// As `predict_file`, but it writes the lower and upper limit of each score or margin.
void bound_file(const Model& model, FileRequest request, std::span<const RangeInFile> ranges);

// The explanation of one of a file's rows, counted from 1.
std::string explain_file(const Model& model, const FileRequest& request, uint64_t row,
                         const ExplainOptions& options);

// The form of that output's answers. It points into the model.
AnswerShape shape_of(const Model& model, Output output);

// What `predict_file` needs beside the model's own budget (see Summary).
size_t least_file_memory(const Model& model, Output output);

// The rows of a file, as a packer's sample. It holds about `memory` bytes while it runs.
SampleSource sample_from_file(std::string path, ReadOptions options, size_t memory);

}  // namespace deepwood
