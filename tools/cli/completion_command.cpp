// The shells' scripts know no option: on each Tab they ask the program.
#include <memory>
#include <span>
#include <sstream>

#include "tools/cli/terminal.h"
#include "tools/cli/usage.h"

namespace deepwood::cli {
namespace {

constexpr std::string_view kBashScript = R"script(# Completion of deepwood for bash.
_deepwood() {
  local line=${COMP_LINE:0:COMP_POINT} words=("") word kind
  # Bash also splits words at = and :, so join those that have no space between them.
  for word in "${COMP_WORDS[@]:0:COMP_CWORD+1}"; do
    [[ $line == [[:space:]]* ]] && words+=("")
    line=${line#"${line%%[![:space:]]*}"}
    words[-1]+=${line:0:${#word}}
    line=${line:${#word}}
  done
  COMPREPLY=()
  {
    read -r kind
    while IFS=$'\t' read -r word _; do COMPREPLY+=("${word#"${words[-1]%"$2"}"}"); done
  } < <("${1/#\~\//$HOME/}" __complete "${words[@]:1}" 2>/dev/null)
  case $kind in
    files) compopt -o default ;;
    folders) compopt -o dirnames ;;
  esac
}
complete -F _deepwood deepwood
)script";

constexpr std::string_view kZshScript = R"script(#compdef deepwood
_deepwood() {
  local -a lines
  lines=("${(@f)$(${(Q)~words[1]} __complete "${(@Q)words[2,CURRENT-1]}" "${(Q)PREFIX}" 2>/dev/null)}")
  case $lines[1] in
    files) compset -P 1 '--*='; _files ;;
    folders) compset -P 1 '--*='; _files -/ ;;
    words)
      lines=("${(@)${(@)lines[2,-1]%$'\t'}/$'\t'/:}")
      _describe deepwood lines
      ;;
  esac
}
if [[ $funcstack[1] == _deepwood ]]; then _deepwood; else compdef _deepwood deepwood; fi
)script";

constexpr std::string_view kFishScript = R"script(# Completion of deepwood for fish.
function __deepwood_ask
    set -l words (commandline -opc)
    set -l current (commandline -ct)
    set -l program (string replace -r '^~/' $HOME/ -- $words[1])
    set -e words[1]
    $program __complete $words "$current" 2>/dev/null
end

function __deepwood_wants
    set -l lines (__deepwood_ask)
    test "$lines[1]" = $argv
end

complete -c deepwood -f -a '(__deepwood_ask)[2..]'
complete -c deepwood -n '__deepwood_wants files' -F
complete -c deepwood -n '__deepwood_wants folders' -a '(__fish_complete_directories)'
)script";

std::string offer(std::string_view typed, std::string_view word, std::string_view meaning = "") {
  return word.starts_with(typed) ? fmt::format("{}\t{}\n", word, meaning) : "";
}

// `before` is the part of the typed word that names the option, as in --output=.
std::string value_completions(const Usage::Option& option, std::string_view before,
                              std::string_view typed) {
  const std::string& type = option.type;
  if (type == "FOLDER") return "folders\n";
  if (type == "FILE" || type == "PATH" || type == "ROWS" || type.ends_with(".wood")) {
    return "files\n";
  }
  std::string lines = "words\n";
  std::istringstream choices(type);
  for (std::string choice; std::getline(choices, choice, '|');) {
    const bool is_placeholder = choice.front() >= 'A' && choice.front() <= 'Z';
    if (!is_placeholder) lines += offer(typed, std::string(before) + choice);
  }
  return lines;
}

const Usage::Option* option_with_value(const Usage& command, std::string_view name) {
  const auto found = std::ranges::find_if(command.options, [&](const Usage::Option& option) {
    return option.name == name && !option.is_positional() && !option.type.empty();
  });
  return found == command.options.end() ? nullptr : &*found;
}

const Usage::Option* positional_at(const Usage& command, size_t place) {
  for (const Usage::Option& option : command.options) {
    if (!option.is_positional()) continue;
    if (place-- == 0 || option.times == Arguments::Times::kAny) return &option;
  }
  return nullptr;
}

}  // namespace

std::string completions(const Usage& program, const std::vector<std::string_view>& words) {
  const Usage* command = &program;
  const Usage::Option* waiting = nullptr;  // for its value
  size_t positionals = 0;
  bool options_ended = false;
  for (const std::string_view word : std::span(words).first(words.size() - 1)) {
    if (std::exchange(waiting, nullptr) != nullptr) continue;
    const auto inner = std::ranges::find(command->commands, word, &Usage::name);
    if (!options_ended && word.size() > 1 && word.starts_with('-')) {
      options_ended = word == "--";
      waiting = option_with_value(*command, word);
    } else if (inner != command->commands.end()) {
      command = &*inner;
    } else {
      ++positionals;
    }
  }

  const std::string_view typed = words.back();
  if (waiting != nullptr) return value_completions(*waiting, "", typed);
  if (options_ended || !typed.starts_with('-')) {
    if (const auto* next = positional_at(*command, positionals)) {
      return value_completions(*next, "", typed);
    }
  } else if (const size_t equals = typed.find('='); equals != typed.npos) {
    if (const auto* named = option_with_value(*command, typed.substr(0, equals))) {
      return value_completions(*named, typed.substr(0, equals + 1), typed);
    }
  }

  std::string lines = "words\n";
  if (!command->commands.empty() && !typed.starts_with('-')) {
    if (positionals > 0) return lines;  // an unknown command
    for (const Usage& inner : command->commands) lines += offer(typed, inner.name, inner.summary);
  } else if (!options_ended) {
    for (const Usage::Option& option : command->options) {
      if (!option.is_positional()) lines += offer(typed, option.name, option.help);
    }
    lines += offer(typed, "--help", "Print the options and exit");
  }
  return lines;
}

void add_completion(Arguments& program) {
  const auto script = std::make_shared<std::string_view>();
  Arguments& app = program.command("completion", "Print the script that completes commands on Tab");
  app.choice("SHELL", "The shell that will read it", *script,
             {{"bash", kBashScript}, {"zsh", kZshScript}, {"fish", kFishScript}});
  app.action([script] { print_output(*script); }, R"(Examples:
  source <(deepwood completion bash)
  deepwood completion fish | source)");
}

}  // namespace deepwood::cli
