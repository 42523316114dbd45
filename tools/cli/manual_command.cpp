#include <sstream>

#include "tools/cli/terminal.h"
#include "tools/cli/usage.h"

namespace deepwood::cli {
namespace {

constexpr std::string_view kManualDescription = R"(.SH DESCRIPTION
.B deepwood
packs a trained tree ensemble into one
.I .wood
file, and predicts from that file within a memory budget.
Every row reaches the leaf that it reaches in the framework that trained the model.
.PP
A SIZE is like 512K, 64M or 2G, in powers of 1024.
Every command takes
.BR \-\-help .
)";

constexpr std::string_view kManualEnd = R"(.SH SEE ALSO
The full manual is in
.IR share/doc/deepwood ,
under the prefix that deepwood is installed in, and in
.I docs
of the sources.
)";

// Text that roff prints as it is, so that it can be pasted into a shell.
std::string roff(std::string_view text) {
  std::string safe = text.starts_with('.') ? "\\&" : "";
  for (const char letter : text) {
    constexpr std::string_view kSpecial = "-\\'`\"~^";
    constexpr std::string_view kEscapes[] = {"-", "e", "(aq", "(ga", "(dq", "(ti", "(ha"};
    const size_t at = kSpecial.find(letter);
    safe += at == kSpecial.npos ? std::string(1, letter) : fmt::format("\\{}", kEscapes[at]);
  }
  return safe;
}

std::string roff_term(const Usage::Option& option) {
  if (option.is_positional()) {
    const bool repeats = option.times == Arguments::Times::kAny;
    return fmt::format("\\fI{}\\fR{}", roff(option.name), repeats ? "..." : "");
  }
  const std::string name = fmt::format("\\fB{}\\fR", roff(option.name));
  return option.type.empty() ? name : fmt::format("{} \\fI{}\\fR", name, roff(option.type));
}

std::string roff_options(const Usage& command) {
  std::string text;
  std::string_view heading;
  for (const Usage::Option& option : command.options) {
    if (option.heading != std::exchange(heading, option.heading)) {
      text += fmt::format(".PP\n{}:\n", roff(heading));
    }
    const bool has_choices = option.is_positional() && option.type.find('|') != option.type.npos;
    text += fmt::format(".TP\n{}\n{}{}\n", roff_term(option), roff(option.help),
                        has_choices ? roff(": " + option.type) : "");
  }
  return text;
}

// A footer's indented lines are commands, and the others prose.
std::string roff_footer(const Usage& command) {
  std::string text;
  std::istringstream lines(command.footer);
  for (std::string line; std::getline(lines, line);) {
    if (line.empty()) continue;
    text += line.starts_with(' ') ? fmt::format(".RS 4\n{}\n.RE\n", roff(trimmed(line)))
                                  : fmt::format(".PP\n{}\n", roff(line));
  }
  return text;
}

struct ManualPage {
  std::string synopsis;
  std::string commands;

  void add_commands_of(const Usage& parent, const std::string& parent_words) {
    for (const Usage& command : parent.commands) {
      const std::string words = fmt::format("{} {}", parent_words, roff(command.name));
      commands += fmt::format(".SS {}\n{}.\n{}{}", words, roff(command.summary),
                              roff_options(command), roff_footer(command));
      if (command.commands.empty()) add_synopsis(command, words);
      add_commands_of(command, words);
    }
  }

  void add_synopsis(const Usage& command, const std::string& words) {
    synopsis += fmt::format("\\fB{}\\fR", words);
    bool has_more = false;
    for (const Usage::Option& option : command.options) {
      const bool required = option.is_positional() || option.times == Arguments::Times::kOnce;
      if (required) synopsis += fmt::format(" {}", roff_term(option));
      has_more |= !required;
    }
    synopsis += has_more ? " [\\fIOPTION\\fR...]\n" : "\n";
  }
};

std::string manual_page(const Usage& program) {
  ManualPage page;
  page.add_commands_of(program, program.name);
  return fmt::format(
      ".TH DEEPWOOD 1 {} \"deepwood {}\" \"User Commands\"\n.nh\n.ad l\n"
      ".SH NAME\ndeepwood \\- {}\n.SH SYNOPSIS\n.nf\n{}.fi\n{}{}{}.SH COMMANDS\n{}{}",
      DEEPWOOD_RELEASED, DEEPWOOD_VERSION, roff(program.summary), page.synopsis, kManualDescription,
      roff_options(program), roff_footer(program), page.commands, kManualEnd);
}

}  // namespace

void add_manual(Arguments& program, DefineProgram define) {
  program.command("manual", "Print the manual page, as roff")
      .action([define] { print_output(manual_page(Usage(define))); },
              "Example:\n  deepwood manual | man -l -");
}

}  // namespace deepwood::cli
