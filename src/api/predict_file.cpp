#include "src/api/predict_file.h"

#include <algorithm>
#include <charconv>
#include <utility>
#include <vector>

#include "io/base/error.h"
#include "io/base/size.h"
#include "src/query/bounds.h"
#include "src/rows/column_names.h"
#include "src/rows/files/answer_writer.h"
#include "src/rows/files/charged_array.h"
#include "src/rows/files/output_stream.h"
#include "src/rows/text.h"

namespace deepwood {
namespace {

// What is asked of each batch of a file.
struct FileTask {
  const Schema& schema;  // these two read the rows
  const FeatureProgram& features;
  AnswerShape shape;
  std::function<void(const RowBatch&, const Request&)> answer;
};

size_t answer_bytes(const AnswerShape& shape) {
  return shape.width * (shape.type == Precision::kFloat32 ? sizeof(float) : sizeof(double));
}

void require_memory(const Model& model, Output output, size_t budget) {
  const size_t least = model.summary().least_memory + least_file_memory(model, output);
  if (budget >= least) return;
  fail(ErrorKind::kBudget, "a memory budget of {} is too small; this job needs at least {}",
       format_size(budget), format_size(least));
}

// A model that will be resident is fastest on batches that stay in the CPU's cache. One on disk is
// swept once a batch, so its batches are as large as a third of the spare budget allows.
BatchLimits plan_batches(const Model& model, const FileRequest& request, const AnswerShape& shape) {
  constexpr size_t kRowsPerThread = 2048;
  constexpr size_t kMostMemory = 256 << 20;
  const Summary summary = model.summary();
  const size_t budget = model.context().budget.limit();
  const size_t least = least_file_memory(model, request.answers);
  require_memory(model, request.answers, budget);
  const bool resident = budget >= summary.resident_memory + least;
  const size_t spare = budget - least - (resident ? summary.resident_memory : summary.least_memory);

  BatchLimits limits;
  limits.memory = least - AnswerWriter::kMemory + std::min(spare / 3, kMostMemory);
  limits.bytes_per_row = answer_bytes(shape) + (request.allows_bad_rows ? BadRows::kEntryBytes : 0);
  // A large resident model still needs many rows to repay each pass through memory.
  const bool small = resident && summary.file_bytes <= size_t{16} << 20;
  if (request.batch_rows > 0) {
    limits.most_rows = request.batch_rows;
  } else if (resident) {
    limits.enough_rows = kRowsPerThread * model.context().threads.size() * (small ? 1 : 32);
    limits.most_rows = 4 * limits.enough_rows;
  }
  return limits;
}

void check_offsets(const Model& model, const ReadOptions& options) {
  const size_t margins = model.width(Output::kMargin);
  if (options.offsets.empty() || options.offsets.size() == margins) return;
  fail(ErrorKind::kInvalidArgument,
       "{} offset columns, but the model's margin has {}; give one --offset for each",
       options.offsets.size(), margins);
}

size_t estimate_rows_to_come(uint64_t rows, std::optional<double> share) {
  if (!share) return rows;  // a pipe that has come this far is likely to go as far again
  return *share > 0 ? static_cast<size_t>(static_cast<double>(rows) * (1 - *share) / *share) : 0;
}

void throw_first(const RowReader& reader, const BadRows& bad) {
  if (!bad.ends_the_job()) return;
  const auto& [row, reason] = *bad.reasons().begin();
  throw Error(ErrorKind::kBadRows, reader.describe(row, reason));
}

void report_unseen(const FeatureProgram& features, const std::vector<uint64_t>& before,
                   const ReadSetting& setting) {
  const std::vector<uint64_t> after = features.unseen_counts();
  for (size_t column = 0; column < after.size(); ++column) {
    const uint64_t count = after[column] - before[column];
    if (count == 0) continue;
    setting.notify(fmt::format("{}: {} row{} a category that training never saw",
                               describe_column(setting.schema, column), count,
                               count == 1 ? " has" : "s have"));
  }
}

void answer_file(const Model& model, const FileRequest& request, const FileTask& task) {
  Context& context = model.context();
  const AnswerShape& shape = task.shape;
  refuse_overwriting(request.output, request.input);
  const ReadSetting setting{task.schema, context.budget, context.threads, request.read,
                            plan_batches(model, request, shape)};
  const auto writer =
      open_answers(request.output, shape,
                   {request.read.keep, request.allows_bad_rows, request.verbatim}, context.budget);
  const auto reader = open_rows(request.input, setting);
  const ChargedArray<std::byte> answers(context.budget, reader->capacity() * answer_bytes(shape));
  const Reservation reasons = context.budget.reserve(
      request.allows_bad_rows ? reader->capacity() * BadRows::kEntryBytes : 0, "bad rows' reasons");

  BadRows bad(request.allows_bad_rows);
  Request call;
  call.output = request.answers;
  call.answers = answers.data();
  call.answer_type = shape.type;
  call.early_exit = request.early_exit;
  call.tolerance = request.tolerance;
  call.confidence = request.confidence;
  call.rows.unknown = request.unknown;
  call.rows.on_bad_row = [&](size_t row, std::string_view reason) { bad.add(row, reason); };

  const std::vector<uint64_t> unseen = task.features.unseen_counts();
  uint64_t rows = 0;
  uint64_t bad_rows = 0;
  for (;; bad.clear()) {
    const RowBatch batch = reader->next(bad);
    if (batch.rows.count == 0) break;
    throw_first(*reader, bad);
    rows += batch.rows.count;
    call.offsets = batch.offsets;
    call.rows_to_come = estimate_rows_to_come(rows, reader->share_done());
    task.answer(batch, call);
    throw_first(*reader, bad);
    writer->write(batch, answers.data(), bad);
    bad_rows += bad.reasons().size();
    if (!writer->gives_reasons()) {
      for (const auto& [row, reason] : bad.reasons()) setting.notify(reader->describe(row, reason));
    }
    if (request.on_progress) request.on_progress(rows, reader->share_done());
  }
  writer->commit();
  report_unseen(task.features, unseen, setting);
  if (bad_rows > 0) setting.notify(fmt::format("{} of {} rows got no answer", bad_rows, rows));
}

std::string suffix_of(const AnswerShape& shape, size_t column) {
  return shape.suffixes.empty() ? std::to_string(column) : shape.suffixes[column];
}

std::vector<std::string> shap_names(const Model& model) {
  const AnswerShape margins = shape_of(model, Output::kMargin);
  const std::vector<Column>& columns = model.schema().columns;
  std::vector<std::string> names;
  for (size_t margin = 0; margin < margins.width; ++margin) {
    const std::string prefix = margins.width == 1 ? "" : suffix_of(margins, margin) + "_";
    for (size_t i = 0; i < columns.size(); ++i) {
      names.push_back(prefix + (columns[i].name.empty() ? std::to_string(i) : columns[i].name));
    }
    names.push_back(prefix + "bias");
  }
  return names;
}

// By its name, as the framework kept or rewrote it, or by its number from 1.
uint32_t find_column(const Schema& schema, const std::string& text) {
  std::string rewritten = text;
  std::ranges::replace(rewritten, ' ', '_');
  for (const std::string& name : {text, rewritten}) {
    const auto found = std::ranges::find(schema.columns, name, &Column::name);
    if (found != schema.columns.end() && !name.empty()) return found - schema.columns.begin();
  }
  uint32_t number = 0;
  const char* const end = text.data() + text.size();
  if (std::from_chars(text.data(), end, number).ptr != end || number - 1 >= schema.columns.size()) {
    fail(ErrorKind::kInvalidArgument,
         "the model has no column {}; give a name that `deepwood inspect` lists, or a number from "
         "1 to {}",
         quoted_text(text), schema.columns.size());
  }
  return number - 1;
}

}  // namespace

AnswerShape shape_of(const Model& model, Output output) {
  const Schema& schema = model.schema();
  const std::vector<Target>& targets = schema.head.targets;
  AnswerShape shape;
  shape.width = model.width(output);
  switch (output) {
    case Output::kScore:
    case Output::kMargin:
      shape.stem = output == Output::kScore ? "score" : "margin";
      shape.type = schema.head.arithmetic;
      if (targets.size() == 1 && targets[0].labels.size() == shape.width) {
        shape.suffixes = targets[0].labels;
      }
      break;
    case Output::kLabel:
      shape.stem = "label";
      shape.targets = targets;
      break;
    case Output::kShap:
      shape.stem = "shap";
      shape.type = schema.head.arithmetic;
      break;
    case Output::kLeaf:
      shape.stem = "leaf";
      shape.whole_numbers = true;
      break;
    case Output::kPerTree:
      shape.stem = "tree";
      if (std::ranges::count(schema.forests, Precision::kFloat64, &Forest::sum) == 0) {
        shape.type = Precision::kFloat32;
      }
      break;
  }
  return shape;
}

size_t least_file_memory(const Model& model, Output output) {
  const size_t row = answer_bytes(shape_of(model, output)) + BadRows::kEntryBytes;
  return least_reader_memory(model.schema(), row) + AnswerWriter::kMemory;
}

std::unique_ptr<Model> open_for_files(const std::string& path, const ContextOptions& options,
                                      Output output) {
  try {
    return std::make_unique<Model>(std::make_shared<Context>(options), path);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kBudget || options.memory == 0) throw;
    require_memory(Model(std::make_shared<Context>(ContextOptions{}), path), output,
                   options.memory);
    throw;
  }
}

void predict_file(const Model& model, const FileRequest& request) {
  check_offsets(model, request.read);
  AnswerShape shape = shape_of(model, request.answers);
  std::vector<std::string> names;
  if (request.answers == Output::kShap) shape.suffixes = names = shap_names(model);
  const Shap shap(model);
  answer_file(
      model, request,
      {model.schema(), model.features(), shape,
       [&](const RowBatch& batch, const Request& call) { shap.predict(batch.rows, call); }});
}

std::string explain_file(const Model& model, const FileRequest& request, uint64_t row,
                         const ExplainOptions& options) {
  check_offsets(model, request.read);
  Context& context = model.context();
  const BatchLimits limits{.memory = least_reader_memory(model.schema(), 0), .most_rows = 1};
  const ReadSetting setting{model.schema(), context.budget, context.threads, request.read, limits};
  const auto reader = open_rows(request.input, setting);
  BadRows bad(true);
  RowBatch batch;
  for (uint64_t done = 0; done < row; ++done) {
    bad.clear();
    batch = reader->next(bad);
    if (batch.rows.count > 0) continue;
    fail(ErrorKind::kBadRows, "there is no row {}: {} has {}", row, request.input, done);
  }
  Request call;
  call.offsets = batch.offsets;
  call.rows.unknown = request.unknown;
  try {
    if (!bad.reasons().empty()) throw BadRow(0, bad.reasons().begin()->second);
    return explain(model, Shap(model), batch.rows, call, options);
  } catch (const BadRow& error) {
    throw Error(ErrorKind::kBadRows, reader->describe(0, error.reason()));
  }
}

void bound_file(const Model& model, FileRequest request, std::span<const RangeInFile> given) {
  // The reader takes the ends that differ from row to row as it would take offsets.
  if (!request.read.offsets.empty()) {
    fail(ErrorKind::kInvalidArgument, "the bounds of a file take no offsets");
  }
  std::vector<Range> ranges(given.size());
  std::vector<RangeEnd*> varying;
  const auto take = [&](const RangeInFile::End& end, RangeEnd& into) {
    into.values = std::get_if<double>(&end);
    if (into.values != nullptr) return;
    request.read.offsets.push_back(std::get<std::string>(end));
    varying.push_back(&into);
  };
  for (size_t i = 0; i < given.size(); ++i) {
    ranges[i].column = find_column(model.schema(), given[i].column);
    ranges[i].relative = given[i].relative;
    take(given[i].low, ranges[i].low);
    take(given[i].high, ranges[i].high);
  }
  const Bounds bounds(model, ranges, request.answers);

  AnswerShape shape = shape_of(model, request.answers);
  std::vector<std::string> names;
  for (size_t i = 0; i < shape.width; ++i) {
    for (const char* side : {"lower", "upper"}) {
      names.push_back(shape.width == 1 ? side : suffix_of(shape, i) + "_" + side);
    }
  }
  shape.width = names.size();
  shape.suffixes = names;
  const auto answer = [&](const RowBatch& batch, Request call) {
    for (size_t i = 0; i < varying.size(); ++i) *varying[i] = {batch.offsets + i, varying.size()};
    call.offsets = nullptr;
    bounds.run(batch.rows, call);
  };
  answer_file(model, request,
              {bounds.program().schema(), bounds.program().features(), shape, answer});
}

SampleSource sample_from_file(std::string path, ReadOptions options, size_t memory) {
  return [path = std::move(path), options = std::move(options), memory](
             const Schema& schema, const std::function<void(const Rows&)>& take) {
    Budget budget(SIZE_MAX);
    ThreadPool one_thread(1);
    const auto reader = open_rows(path, {schema, budget, one_thread, options, {.memory = memory}});
    BadRows bad(false);
    for (RowBatch batch; (batch = reader->next(bad)).rows.count > 0;) {
      throw_first(*reader, bad);
      try {
        take(batch.rows);
      } catch (const BadRow& error) {
        throw Error(ErrorKind::kBadRows, reader->describe(error.row(), error.reason()));
      }
    }
  };
}

}  // namespace deepwood
