#include <memory>

#include "src/api/report.h"
#include "tools/cli/commands.h"
#include "tools/cli/model_overview.h"
#include "tools/cli/terminal.h"

namespace deepwood::cli {
namespace {

struct InspectCommand {
  std::string model;
  bool json = false;

  void run() const;
};

void InspectCommand::run() const {
  const Model opened(std::make_shared<Context>(ContextOptions{}), model);
  print_output(json ? inspect_json(opened) + "\n" : model_overview(opened));
}

}  // namespace

void add_inspect(Arguments& program) {
  const auto command = std::make_shared<InspectCommand>();
  InspectCommand& inspect = *command;
  Arguments& app = program.command("inspect", "Show a model's columns, outputs and memory needs");
  app.text("MODEL", "FILE", "A .wood file", inspect.model);
  app.flag("--json", "Print everything, as JSON", inspect.json);
  app.action([command] { command->run(); }, "Example:\n  deepwood inspect model.wood");
}

}  // namespace deepwood::cli
