#pragma once

#include <list>
#include <string>
#include <string_view>
#include <vector>

#include "tools/cli/arguments.h"

// The command line as data, from which the manual page and the shells' completions are made.
namespace deepwood::cli {

inline constexpr const char* kSummary =
    "Exact, fast predictions from tree ensembles, within a memory budget";
inline constexpr const char* kVersionHelp = "Print the version and exit";

using DefineProgram = void (*)(Arguments&);

// One command, as its definition gave it. Nothing is parsed or run.
struct Usage final : Arguments {
  struct Option {
    std::string name;
    std::string type;  // empty for a flag
    std::string help;
    std::string heading;
    Times times = Times::kOptional;

    bool is_positional() const { return !name.starts_with('-'); }
  };

  Usage(std::string name, std::string summary)
      : name(std::move(name)), summary(std::move(summary)) {}
  explicit Usage(DefineProgram define) : Usage("deepwood", kSummary) {
    options.push_back({"--version", "", kVersionHelp, ""});
    define(*this);
  }

  void value(const std::string& option, const std::string& type, const std::string& help, Take,
             Times times) override {
    options.push_back({option, type, help, current_heading, times});
  }
  void flag(const std::string& option, const std::string& help, bool&) override {
    options.push_back({option, "", help, current_heading});
  }
  void heading(const std::string& text) override { current_heading = text; }
  // The action owns what the rest of the definition refers to.
  void action(std::function<void()> run, const std::string& examples) override {
    kept_action = std::move(run);
    footer = examples;
  }
  Arguments& command(const std::string& word, const std::string& purpose) override {
    return commands.emplace_back(word, purpose);
  }

  std::string name;
  std::string summary;
  std::string footer;
  std::vector<Option> options;
  std::list<Usage> commands;
  std::string current_heading;
  std::function<void()> kept_action;
};

// The shells' scripts run `deepwood __complete WORD...`, where the last word is being typed.
inline constexpr std::string_view kCompleteWord = "__complete";

// A line of "files", "folders" or "words"; then each word that fits, a tab, and its meaning.
std::string completions(const Usage& program, const std::vector<std::string_view>& words);

void add_completion(Arguments& program);
void add_manual(Arguments& program, DefineProgram define);

}  // namespace deepwood::cli
