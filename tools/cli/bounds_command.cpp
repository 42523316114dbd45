#include <unistd.h>
#include <cmath>
#include <cstdio>
#include <limits>
#include <memory>

#include "src/api/predict_file.h"
#include "src/api/report.h"
#include "src/rows/files/output_stream.h"
#include "tools/cli/commands.h"
#include "tools/cli/common_options.h"
#include "tools/cli/terminal.h"

namespace deepwood::cli {
namespace {

constexpr double kOpenEnd = std::numeric_limits<double>::infinity();

struct BoundsCommand {
  std::string model;
  ContextOptions context;
  FileRequest request;
  std::vector<RangeInFile> ranges;
  bool stats = false;

  void run() const;
};

std::pair<std::string, std::string> split_at_equals(const std::string& text, const char* form) {
  const size_t at = text.rfind('=');
  if (at == text.npos) fail(ErrorKind::kInvalidArgument, "{} is not {}", quoted_text(text), form);
  return {text.substr(0, at), text.substr(at + 1)};
}

RangeInFile::End parse_end(const std::string& text, double open) {
  if (trimmed(text).empty()) return open;
  if (const std::optional<double> number = text_to_number(text)) return *number;
  return text;
}

RangeInFile parse_range(const std::string& text) {
  const auto [column, ends] = split_at_equals(text, "COLUMN=LOW..HIGH");
  const size_t dots = ends.find("..");
  if (dots == ends.npos || ends.find("..", dots + 1) != ends.npos) {
    fail(ErrorKind::kInvalidArgument, "{} is not COLUMN=LOW..HIGH", quoted_text(text));
  }
  return {column, parse_end(ends.substr(0, dots), -kOpenEnd),
          parse_end(ends.substr(dots + 2), kOpenEnd)};
}

RangeInFile parse_within(const std::string& text) {
  const auto [column, amount] = split_at_equals(text, "COLUMN=DISTANCE");
  const double distance = text_to_number(amount).value_or(-1);
  if (!(distance >= 0)) {
    fail(ErrorKind::kInvalidArgument, "{} is not a distance of 0 or more", quoted_text(amount));
  }
  return {column, -distance, distance, true};
}

void BoundsCommand::run() const {
  refuse_overwriting(request.output, model);
  const auto opened = open_for_files(model, context, request.answers);
  {
    ProgressBar bar("bounding", request.output != "-" || isatty(STDOUT_FILENO) == 0);
    FileRequest job = request;
    job.read.on_notice = [&](const std::string& notice) { bar.print_above(notice); };
    job.on_progress = [&](uint64_t rows, std::optional<double> share) { bar.show(share, rows); };
    bound_file(*opened, job, ranges);
  }
  if (stats) std::fputs((stats_json(*opened) + "\n").c_str(), stderr);
}

}  // namespace

void add_bounds(Arguments& program) {
  const auto command = std::make_shared<BoundsCommand>();
  BoundsCommand& bounds = *command;
  Arguments& app = program.command(
      "bounds", "Give limits of the prediction where columns are ranges or unknown");
  FileRequest& request = bounds.request;
  app.text("MODEL", "FILE", "A .wood file", bounds.model);
  app.text("ROWS", "FILE", "The other columns' values, as for predict", request.input);
  const auto add_range = [&](const char* name, const char* form, const char* help, auto parse) {
    app.value(
        name, form, help,
        [&bounds, parse](const std::string& text) { bounds.ranges.push_back(parse(text)); },
        Arguments::Times::kAny);
  };
  add_range("--range", "COLUMN=LOW..HIGH",
            "Each end is a number, a column of ROWS, or left out; may be repeated", parse_range);
  add_range("--within", "COLUMN=DISTANCE", "At most that far from the row's value; may be repeated",
            parse_within);
  add_range("--any", "COLUMN", "Unknown: any value, or none; may be repeated",
            [](const std::string& column) {
              return RangeInFile{column, -kOpenEnd, kOpenEnd};
            });
  app.text("-o", "FILE", "Where limits go, as CSV or .npy (default: standard output)",
           request.output);
  app.choice("--output", "What to bound (default: score)", request.answers,
             {{"score", Output::kScore}, {"margin", Output::kMargin}});
  app.texts("--keep", "COLUMN", "Copy a column, by name or number from 1; may be repeated",
            request.read.keep);
  add_unknown(app, request.unknown);
  app.choice("--on-bad-row", "Stop (the default), or give an empty answer and a reason",
             request.allows_bad_rows, {{"error", false}, {"null", true}});
  add_context(app, bounds.context);
  add_threads(app, bounds.context);
  app.flag("--stats", "Print time, reads and memory on standard error, as JSON", bounds.stats);
  add_reading(app, request.read);
  app.action([command] { command->run(); }, R"(Examples:
  deepwood bounds model.wood rows.csv --range age=30..40 --any city
  deepwood bounds model.wood rows.csv --within income=500 --keep id
  deepwood bounds model.wood rows.csv --range age=youngest..oldest)");
}

}  // namespace deepwood::cli
