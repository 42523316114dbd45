#include <unistd.h>
#include <cstdio>
#include <memory>

#include "src/api/predict_file.h"
#include "src/api/report.h"
#include "src/rows/files/output_stream.h"
#include "tools/cli/commands.h"
#include "tools/cli/common_options.h"
#include "tools/cli/device_options.h"
#include "tools/cli/terminal.h"

namespace deepwood::cli {
namespace {

struct PredictCommand {
  std::string model;
  ContextOptions context;
  FileRequest request;
  bool stats = false;

  void run() const;
};

void PredictCommand::run() const {
  refuse_overwriting(request.output, model);
  const auto opened = open_for_files(model, context, request.answers);
  {
    // A bar would garble answers that go to the same terminal.
    ProgressBar bar("predicting", request.output != "-" || isatty(STDOUT_FILENO) == 0);
    FileRequest job = request;
    job.read.on_notice = [&](const std::string& notice) { bar.print_above(notice); };
    job.on_progress = [&](uint64_t rows, std::optional<double> share) { bar.show(share, rows); };
    predict_file(*opened, job);
  }
  if (const std::string error = opened->stats().offload.error; !error.empty()) print_message(error);
  if (stats) std::fputs((stats_json(*opened) + "\n").c_str(), stderr);
}

}  // namespace

void add_predict(Arguments& program) {
  const auto command = std::make_shared<PredictCommand>();
  PredictCommand& predict = *command;
  Arguments& app = program.command("predict", "Score a file or a stream of rows");
  FileRequest& request = predict.request;
  app.text("MODEL", "FILE", "A .wood file", predict.model);
  app.text("ROWS", "FILE", "CSV, TSV, LibSVM or .npy, gzipped or not; - is standard input",
           request.input);
  app.text("-o", "FILE", "Where answers go, as CSV or .npy (default: standard output)",
           request.output);
  app.choice("--output", "What to answer (default: score, the value after the link)",
             request.answers,
             {{"score", Output::kScore},
              {"margin", Output::kMargin},
              {"label", Output::kLabel},
              {"leaf", Output::kLeaf},
              {"per-tree", Output::kPerTree},
              {"shap", Output::kShap}});
  app.texts("--keep", "COLUMN", "Copy a column, by name or number from 1; may be repeated",
            request.read.keep);
  app.flag("--verbatim", "Copy even text that a spreadsheet would run as a formula",
           request.verbatim);
  app.texts("--offset", "COLUMN", "A base_margin or init_score; once for each margin",
            request.read.offsets);
  add_unknown(app, request.unknown);
  app.choice("--on-bad-row", "Stop (the default), or give an empty answer and a reason",
             request.allows_bad_rows, {{"error", false}, {"null", true}});
  add_context(app, predict.context);
  add_threads(app, predict.context);
  app.value(
      "--batch-rows", "N", "Most rows to score at a time",
      [&request](const std::string& text) { request.batch_rows = parse_count(text, INT32_MAX); });
  add_device(app, predict.context);
  app.flag("--stats", "Print time, reads and memory on standard error, as JSON", predict.stats);
  add_early_exit(app, request);
  add_reading(app, request.read);
  app.action([command] { command->run(); }, R"(Examples:
  deepwood predict model.wood rows.csv
  deepwood predict model.wood rows.csv.gz --keep id --output label -o labels.csv
  deepwood predict forest.wood rows.npy --memory 256M -o scores.npy --stats
  tail -f rows.csv | deepwood predict model.wood - --on-bad-row null)");
}

}  // namespace deepwood::cli
