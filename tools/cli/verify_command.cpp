#include <memory>

#include "io/open_source.h"
#include "src/engine/model.h"
#include "src/rows/files/printable.h"
#include "tools/cli/commands.h"
#include "tools/cli/common_options.h"
#include "tools/cli/terminal.h"

namespace deepwood::cli {
namespace {

struct VerifyCommand {
  std::string model;
  ContextOptions context;

  void run() const;
};

void VerifyCommand::run() const {
  const Model opened(std::make_shared<Context>(context), model);
  {
    ProgressBar bar("verifying");
    opened.verify([&](double share) { bar.show(share); });
  }
  print_output(printable(location_name(model)) + ": ok\n");
}

}  // namespace

void add_verify(Arguments& program) {
  const auto command = std::make_shared<VerifyCommand>();
  VerifyCommand& verify = *command;
  Arguments& app = program.command(
      "verify", "Check every byte of a .wood file, and replay the answers stored in it");
  app.text("MODEL", "FILE", "A .wood file", verify.model);
  add_context(app, verify.context);
  app.action([command] { command->run(); }, "Example:\n  deepwood verify model.wood");
}

}  // namespace deepwood::cli
