#include <memory>

#include "tools/cli/commands.h"
#include "tools/cli/device_options.h"
#include "tools/cli/file_command.h"

namespace deepwood::cli {

void add_predict(Arguments& program) {
  const auto command = std::make_shared<FileCommand>();
  FileCommand& predict = *command;
  Arguments& app = program.command("predict", "Score a file or a stream of rows");
  FileRequest& request = predict.request;
  app.text("MODEL", "FILE", "A .wood file", predict.model);
  app.text("ROWS", "FILE", "CSV, TSV, LibSVM or .npy, gzipped or not; - is standard input",
           request.input);
  app.choice("--output", "What to answer (default: score, the value after the link)",
             request.answers,
             {{"score", Output::kScore},
              {"margin", Output::kMargin},
              {"label", Output::kLabel},
              {"leaf", Output::kLeaf},
              {"per-tree", Output::kPerTree},
              {"shap", Output::kShap}});
  app.texts("--offset", "COLUMN", "A base_margin or init_score; once for each margin",
            request.read.offsets);
  predict.add_options(app);
  app.value(
      "--batch-rows", "N", "Most rows to score at a time",
      [&request](const std::string& text) { request.batch_rows = parse_count(text, INT32_MAX); });
  add_device(app, predict.context);
  add_early_exit(app, request);
  add_reading(app, request.read);
  app.action([command] { command->run("predicting", predict_file); }, R"(Examples:
  deepwood predict model.wood rows.csv
  deepwood predict model.wood rows.csv.gz --keep id --output label -o labels.csv
  deepwood predict forest.wood rows.npy --memory 256M -o scores.npy --stats
  tail -f rows.csv | deepwood predict model.wood - --on-bad-row null)");
}

}  // namespace deepwood::cli
