// The only file that includes CLI11.
#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <csignal>
#include <list>
#include <new>

#include "tools/cli/commands.h"
#include "tools/cli/terminal.h"
#include "tools/cli/usage.h"

namespace deepwood::cli {
namespace {

constexpr int kFailure = 1;
constexpr int kBadCommandLine = 2;

class Parser final : public Arguments {
 public:
  explicit Parser(CLI::App& app) : app_(app) {}

  void value(const std::string& name, const std::string& type, const std::string& help, Take take,
             Times times) override {
    const auto take_all = [name, take = std::move(take)](const CLI::results_t& values) {
      try {
        for (const std::string& value : values) take(value);
      } catch (const Error& error) {
        throw CLI::ValidationError(name, error.what());
      }
      return true;
    };
    CLI::Option* option = app_.add_option(name, take_all, help)->type_name(type)->group(heading_);
    const bool positional = !name.starts_with('-');
    option->required(positional || times == Times::kOnce);
    if (times == Times::kAny) option->take_all();
    if (times == Times::kAny && positional) option->expected(1, -1)->allow_extra_args();
  }

  void flag(const std::string& name, const std::string& help, bool& into) override {
    const auto set = [&into] { into = true; };
    app_.add_flag_callback(name, set, help)->group(heading_);
  }

  void heading(const std::string& text) override { heading_ = text; }

  void action(std::function<void()> run, const std::string& examples) override {
    app_.callback(std::move(run))->footer(examples);
  }

  Arguments& command(const std::string& name, const std::string& summary) override {
    return commands_.emplace_back(*app_.add_subcommand(name, summary));
  }

 private:
  CLI::App& app_;
  std::string heading_ = "Options";
  std::list<Parser> commands_;
};

// The one definition of the command line, for the parser, the manual page and the shells.
void define_program(Arguments& program) {
#ifdef DEEPWOOD_EMBEDDED
  for (const auto add : {add_predict, add_inspect, add_verify}) add(program);
#else
  add_pack(program);
  add_predict(program);
  add_bounds(program);
  add_explain(program);
  add_inspect(program);
  add_verify(program);
  add_hdl(program);
  add_serve(program);
  add_repo(program);
  add_tune(program);
  add_completion(program);
  add_manual(program, define_program);
#endif
  program.action([] {}, R"(Example:
  deepwood pack model.json -o model.wood
  deepwood predict model.wood rows.csv -o scores.csv
Exit status: 0; 1 for bad data or a failure; 2 for a bad command line.)");
}

// The innermost command that the line names, and the words that name it.
std::pair<const CLI::App*, std::string> chosen_command(const CLI::App& program) {
  const CLI::App* chosen = &program;
  std::string words = chosen->get_name();
  while (!chosen->get_subcommands().empty()) {
    chosen = chosen->get_subcommands().front();
    words += " " + chosen->get_name();
  }
  return {chosen, words};
}

int run(int argc, char** argv) {
#ifndef DEEPWOOD_EMBEDDED
  if (argc > 2 && argv[1] == kCompleteWord) {
    print_output(completions(Usage(define_program), {argv + 2, argv + argc}));
    return 0;
  }
#endif
  CLI::App program(kSummary, "deepwood");
  program.set_version_flag("--version", "deepwood " DEEPWOOD_VERSION, kVersionHelp);
  program.require_subcommand(0, 1);
  Parser parser(program);
  define_program(parser);
  try {
    program.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return program.exit(error);
    print_message(fmt::format("{}; see `{} --help`", error.what(), chosen_command(program).second));
    return kBadCommandLine;
  }
  // A command that has commands of its own does nothing alone.
  if (chosen_command(program).first->get_subcommands(nullptr).empty()) return 0;
  std::fputs(program.help().c_str(), stderr);
  return kBadCommandLine;
}

}  // namespace
}  // namespace deepwood::cli

int main(int argc, char** argv) {
  using namespace deepwood;
  // Both then come back from write() as errors.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    return cli::run(argc, argv);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kCancelled) return 0;  // as under `| head`: no more is wanted
    cli::print_message(error.what());
    return error.kind() == ErrorKind::kInvalidArgument ? cli::kBadCommandLine : cli::kFailure;
  } catch (const std::bad_alloc&) {
    std::fputs("deepwood: out of memory; give a smaller --memory\n", stderr);
  } catch (const std::exception& error) {
    cli::print_message(error.what());
  }
  return cli::kFailure;
}
