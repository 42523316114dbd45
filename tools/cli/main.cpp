// The command line: the only file that includes CLI11.
#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <bit>
#include <charconv>
#include <csignal>
#include <new>
#include <utility>
#include <vector>

#include "io/base/error.h"
#include "io/base/size.h"
#include "src/rows/text.h"
#include "tools/cli/commands.h"
#include "tools/cli/terminal.h"

namespace deepwood::cli {
namespace {

constexpr int kFailure = 1;
constexpr int kBadCommandLine = 2;

// Every value arrives as text and goes to `take`, which refuses it by throwing an Error.
CLI::Option* add_value(CLI::App& app, const std::string& name, const std::string& type,
                       const std::string& help, std::function<void(const std::string&)> take) {
  const auto take_all = [name, take = std::move(take)](const CLI::results_t& values) {
    try {
      for (const std::string& value : values) take(value);
    } catch (const Error& error) {
      throw CLI::ValidationError(name, error.what());
    }
    return true;
  };
  return app.add_option(name, take_all, help)->type_name(type);
}

CLI::Option* add_text(CLI::App& app, const std::string& name, const std::string& type,
                      const std::string& help, std::string& into) {
  return add_value(app, name, type, help, [&into](const std::string& text) { into = text; });
}

CLI::Option* add_texts(CLI::App& app, const std::string& name, const std::string& type,
                       const std::string& help, std::vector<std::string>& into) {
  return add_value(app, name, type, help,
                   [&into](const std::string& text) { into.push_back(text); })
      ->take_all();
}

void add_switch(CLI::App& app, const std::string& name, const std::string& help, bool& into) {
  app.add_flag_callback(
      name, [&into] { into = true; }, help);
}

template <class T>
void add_choice(CLI::App& app, const std::string& name, const std::string& help, T& into,
                std::vector<std::pair<std::string, std::type_identity_t<T>>> choices) {
  std::string listed;
  for (const auto& choice : choices) listed += (listed.empty() ? "" : "|") + choice.first;
  add_value(app, name, listed, help, [=, &into](const std::string& text) {
    const auto found = std::ranges::find(choices, text, &std::pair<std::string, T>::first);
    if (found == choices.end()) {
      fail(ErrorKind::kInvalidArgument, "{} is not one of {}", quoted_text(text), listed);
    }
    into = found->second;
  });
}

// For an option whose choices all come to the same today.
void add_synonyms(CLI::App& app, const std::string& name, const std::string& help,
                  const std::string& only) {
  add_value(app, name, "auto|" + only, help, [only](const std::string& text) {
    if (text == "auto" || text == only) return;
    fail(ErrorKind::kInvalidArgument, "{} is not one of auto|{}", quoted_text(text), only);
  });
}

int64_t parse_count(const std::string& text, int64_t most) {
  int64_t count = 0;
  const char* const end = text.data() + text.size();
  if (std::from_chars(text.data(), end, count).ptr != end || count < 1 || count > most) {
    fail(ErrorKind::kInvalidArgument, "{} is not a whole number from 1 to {}", quoted_text(text),
         most);
  }
  return count;
}

char parse_delimiter(const std::string& text) {
  if (text == "tab" || text == "\\t" || text == "\t") return '\t';
  if (text == "space" || text == " ") return ' ';
  if (text.size() == 1 && std::string_view(",;|:^~").find(text[0]) != text.npos) return text[0];
  fail(ErrorKind::kInvalidArgument, "{} is not tab, space or one of , ; | : ^ ~",
       quoted_text(text));
}

void add_memory(CLI::App& app, size_t& into) {
  add_value(app, "--memory", "SIZE",
            "Most memory to hold, such as 64M (default: half of what is free)",
            [&into](const std::string& text) {
              into = parse_size(text);
              if (into == 0) fail(ErrorKind::kInvalidArgument, "the budget must be more than 0");
            });
}

void add_unknown(CLI::App& app, std::optional<Unknown>& into) {
  add_choice(app, "--unknown", "A category that training never saw (default: as the framework)",
             into, {{"error", Unknown::kError}, {"missing", Unknown::kMissing}});
}

void add_reading(CLI::App& app, ReadOptions& read) {
  const size_t first = app.get_options().size();
  add_choice(
      app, "--format", "The kind of text; .npy and gzip are always recognised", read.format,
      {{"auto", RowFormat::kAuto}, {"csv", RowFormat::kCsv}, {"libsvm", RowFormat::kLibsvm}});
  add_value(app, "--delimiter", "CHAR", "Between cells: a character, tab or space",
            [&read](const std::string& text) { read.delimiter = parse_delimiter(text); });
  add_choice(app, "--decimal", "The decimal mark", read.decimal_mark, {{".", '.'}, {",", ','}});
  add_choice(app, "--header", "Whether there is one; skip passes over it and matches by position",
             read.header,
             {{"auto", HeaderRule::kAuto},
              {"yes", HeaderRule::kYes},
              {"no", HeaderRule::kNo},
              {"skip", HeaderRule::kSkip}});
  add_choice(app, "--categories", "What categorical columns hold (default: values under a header)",
             read.categories,
             {{"auto", CategoryForm::kAuto},
              {"values", CategoryForm::kValues},
              {"codes", CategoryForm::kCodes}});
  add_choice(app, "--index-base", "The LibSVM index of the model's first column", read.index_base,
             {{"0", 0U}, {"1", 1U}});
  const std::vector<CLI::Option*> options = app.get_options();
  for (size_t i = first; i < options.size(); ++i) {
    options[i]->group("Reading rows (needed only where a file is ambiguous)");
  }
}

void add_pack(CLI::App& program, PackCommand& pack) {
  CLI::App& app = *program.add_subcommand("pack", "Pack trained models into a .wood file");
  add_texts(app, "MODEL", "FILE",
            "XGBoost, LightGBM, CatBoost JSON, ONNX or Treelite; several become one forest",
            pack.models)
      ->expected(1, -1)
      ->allow_extra_args()
      ->required();
  add_text(app, "-o", "OUT.wood", "The file to write", pack.output)->required();
  add_synonyms(app, "--layout", "The order of the trees' parts on disk", "blockset");
  add_text(app, "--sample", "ROWS", "Rows like those to be scored; their paths get fewer reads",
           pack.sample);
  add_value(app, "--iterations", "N|best|all", "Boosting rounds to keep (default: best)",
            [&pack](const std::string& text) {
              pack.import.iterations = text == "best"  ? ImportOptions::kBestIteration
                                       : text == "all" ? ImportOptions::kAllIterations
                                                       : parse_count(text, INT32_MAX);
            });
  add_value(app, "--missing", "VALUE", "A number that also means missing, as it did in training",
            [&pack](const std::string& text) {
              pack.import.missing = text_to_number(text);
              if (pack.import.missing) return;
              fail(ErrorKind::kInvalidArgument, "{} is not a number", quoted_text(text));
            });
  add_unknown(app, pack.import.unknown);
  add_memory(app, pack.pack.memory);
  add_value(app, "--block-size", "SIZE", "The unit of reading (default: 4K)",
            [&pack](const std::string& text) {
              const size_t size = parse_size(text);
              if (!std::has_single_bit(size) || size < 512 || size > 65536) {
                fail(ErrorKind::kInvalidArgument, "{} is not a power of two from 512 to 64K", text);
              }
              pack.pack.block_size = size;
            });
  add_switch(app, "--compress", "Compress blocks with zstd", pack.pack.compress);
  add_reading(app, pack.read);
  app.footer(R"(Examples:
  deepwood pack model.json -o model.wood
  deepwood pack part1.txt part2.txt -o forest.wood --memory 1G --sample rows.csv
For scikit-learn, and any pickle: python -m deepwood pack model.joblib -o model.wood)");
  app.callback([&pack] { pack.run(); });
}

void add_context(CLI::App& app, ContextOptions& context) {
  add_memory(app, context.memory);
  add_choice(
      app, "--io", "How to read the model; buffered lets processes share it", context.io,
      {{"auto", IoMode::kAuto}, {"direct", IoMode::kDirect}, {"buffered", IoMode::kBuffered}});
}

void add_predict(CLI::App& program, PredictCommand& predict) {
  CLI::App& app = *program.add_subcommand("predict", "Score a file or a stream of rows");
  FileRequest& request = predict.request;
  add_text(app, "MODEL", "FILE", "A .wood file", predict.model)->required();
  add_text(app, "ROWS", "FILE", "CSV, TSV, LibSVM or .npy, gzipped or not; - is standard input",
           request.input)
      ->required();
  add_text(app, "-o", "FILE", "Where answers go, as CSV or .npy (default: standard output)",
           request.output);
  add_choice(app, "--output", "What to answer (default: score, the value after the link)",
             request.answers,
             {{"score", Output::kScore},
              {"margin", Output::kMargin},
              {"label", Output::kLabel},
              {"leaf", Output::kLeaf},
              {"per-tree", Output::kPerTree}});
  add_texts(app, "--keep", "COLUMN", "Copy a column, by name or number from 1; may be repeated",
            request.read.keep);
  add_switch(app, "--verbatim", "Copy even text that a spreadsheet would run as a formula",
             request.verbatim);
  add_texts(app, "--offset", "COLUMN", "A base_margin or init_score; once for each margin",
            request.read.offsets);
  add_unknown(app, request.unknown);
  add_choice(app, "--on-bad-row", "Stop (the default), or give an empty answer and a reason",
             request.allows_bad_rows, {{"error", false}, {"null", true}});
  add_context(app, predict.context);
  add_value(
      app, "--threads", "N", "Threads to use (default: one a core)",
      [&predict](const std::string& text) { predict.context.threads = parse_count(text, 1024); });
  add_value(
      app, "--batch-rows", "N", "Most rows to score at a time",
      [&request](const std::string& text) { request.batch_rows = parse_count(text, INT32_MAX); });
  add_synonyms(app, "--device", "Where to score", "cpu");
  add_switch(app, "--stats", "Print time, reads and memory on standard error, as JSON",
             predict.stats);
  add_reading(app, request.read);
  app.footer(R"(Examples:
  deepwood predict model.wood rows.csv
  deepwood predict model.wood rows.csv.gz --keep id --output label -o labels.csv
  deepwood predict forest.wood rows.npy --memory 256M -o scores.npy --stats
  tail -f rows.csv | deepwood predict model.wood - --on-bad-row null)");
  app.callback([&predict] { predict.run(); });
}

void add_inspect(CLI::App& program, InspectCommand& inspect) {
  CLI::App& app =
      *program.add_subcommand("inspect", "Show a model's columns, outputs and memory needs");
  add_text(app, "MODEL", "FILE", "A .wood file", inspect.model)->required();
  add_switch(app, "--json", "Print everything, as JSON", inspect.json);
  app.footer("Example:\n  deepwood inspect model.wood");
  app.callback([&inspect] { inspect.run(); });
}

void add_verify(CLI::App& program, VerifyCommand& verify) {
  CLI::App& app = *program.add_subcommand(
      "verify", "Check every byte of a .wood file, and replay the answers stored in it");
  add_text(app, "MODEL", "FILE", "A .wood file", verify.model)->required();
  add_context(app, verify.context);
  app.footer("Example:\n  deepwood verify model.wood");
  app.callback([&verify] { verify.run(); });
}

int run(int argc, char** argv) {
  PackCommand pack;
  PredictCommand predict;
  InspectCommand inspect;
  VerifyCommand verify;
  CLI::App program("Exact, fast predictions from tree ensembles, within a memory budget.",
                   "deepwood");
  program.set_version_flag("--version", "deepwood " DEEPWOOD_VERSION, "Print the version and exit");
  program.require_subcommand(0, 1);
  add_pack(program, pack);
  add_predict(program, predict);
  add_inspect(program, inspect);
  add_verify(program, verify);
  program.footer(R"(Example:
  deepwood pack model.json -o model.wood
  deepwood predict model.wood rows.csv -o scores.csv
Exit status: 0; 1 for bad data or a failure; 2 for a bad command line.)");
  try {
    program.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return program.exit(error);
    const std::vector<CLI::App*> chosen = program.get_subcommands();
    print_message(fmt::format("{}; see `deepwood {}--help`", error.what(),
                              chosen.empty() ? "" : chosen.front()->get_name() + " "));
    return kBadCommandLine;
  }
  if (!program.get_subcommands().empty()) return 0;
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
