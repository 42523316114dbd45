#include <memory>

#include "src/api/predict_file.h"
#include "tools/cli/commands.h"
#include "tools/cli/common_options.h"
#include "tools/cli/terminal.h"

namespace deepwood::cli {
namespace {

struct ExplainCommand {
  std::string model;
  ContextOptions context;
  FileRequest request;
  uint64_t row = 1;
  ExplainOptions options;

  void run() const;
};

size_t parse_from_zero(const std::string& text) {
  return text == "0" ? 0 : parse_count(text, UINT32_MAX);
}

void ExplainCommand::run() const {
  FileRequest job = request;
  job.read.on_notice = print_message;
  print_output(explain_file(*open_for_files(model, context, Output::kScore), job, row, options));
}

}  // namespace

void add_explain(Arguments& program) {
  const auto command = std::make_shared<ExplainCommand>();
  ExplainCommand& explain = *command;
  Arguments& app = program.command("explain", "Show why one row gets its prediction");
  app.text("MODEL", "FILE", "A .wood file", explain.model);
  app.text("ROWS", "FILE", "As for predict", explain.request.input);
  app.value("--row", "N", "Which row, from 1, not counting a header (default: 1)",
            [&explain](const std::string& text) { explain.row = parse_count(text, INT64_MAX); });
  app.value(
      "--top", "N", "Contributions to draw (default: 10)",
      [&explain](const std::string& text) { explain.options.top = parse_count(text, INT32_MAX); });
  app.value(
      "--margin", "N", "Which class's or output's, from 0 (default: the greatest)",
      [&explain](const std::string& text) { explain.options.margin = parse_from_zero(text); });
  app.value(
      "--tree", "N", "Tell the row's path through that tree, from 0; may be repeated",
      [&explain](const std::string& text) {
        explain.options.trees.push_back(parse_from_zero(text));
      },
      Arguments::Times::kAny);
  app.texts("--offset", "COLUMN", "A base_margin or init_score; once for each margin",
            explain.request.read.offsets);
  add_unknown(app, explain.request.unknown);
  add_context(app, explain.context);
  add_reading(app, explain.request.read);
  app.action([command] { command->run(); }, R"(Example:
  deepwood explain model.wood rows.csv --row 17 --tree 0)");
}

}  // namespace deepwood::cli
