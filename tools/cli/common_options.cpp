#include "tools/cli/common_options.h"

#include <charconv>

#include "io/base/size.h"

namespace deepwood::cli {
namespace {

char parse_delimiter(const std::string& text) {
  if (text == "tab" || text == "\\t" || text == "\t") return '\t';
  if (text == "space" || text == " ") return ' ';
  if (text.size() == 1 && std::string_view(",;|:^~").find(text[0]) != text.npos) return text[0];
  fail(ErrorKind::kInvalidArgument, "{} is not tab, space or one of , ; | : ^ ~",
       quoted_text(text));
}

}  // namespace

int64_t parse_count(const std::string& text, int64_t most) {
  int64_t count = 0;
  const char* const end = text.data() + text.size();
  if (std::from_chars(text.data(), end, count).ptr != end || count < 1 || count > most) {
    fail(ErrorKind::kInvalidArgument, "{} is not a whole number from 1 to {}", quoted_text(text),
         most);
  }
  return count;
}

double parse_positive(const std::string& text, double below) {
  const double number = text_to_number(text).value_or(0);
  if (number > 0 && number < below) return number;
  fail(ErrorKind::kInvalidArgument, "{} is not a number above 0{}", quoted_text(text),
       std::isinf(below) ? "" : fmt::format(" and below {}", below));
}

size_t parse_budget(const std::string& text) {
  const size_t size = parse_size(text);
  if (size == 0) fail(ErrorKind::kInvalidArgument, "the budget must be more than 0");
  return size;
}

void add_memory(Arguments& app, size_t& into) {
  app.value("--memory", "SIZE", "Most memory to hold, such as 64M (default: half of what is free)",
            [&into](const std::string& text) { into = parse_budget(text); });
}

void add_context(Arguments& app, ContextOptions& context) {
  add_memory(app, context.memory);
  app.choice(
      "--io", "How to read the model; buffered lets processes share it", context.io,
      {{"auto", IoMode::kAuto}, {"direct", IoMode::kDirect}, {"buffered", IoMode::kBuffered}});
}

void add_threads(Arguments& app, ContextOptions& context) {
  app.value("--threads", "N", "Threads to use (default: one a core)",
            [&context](const std::string& text) { context.threads = parse_count(text, 1024); });
}

void add_unknown(Arguments& app, std::optional<Unknown>& into) {
  app.choice("--unknown", "A category that training never saw (default: as the framework)", into,
             {{"error", Unknown::kError}, {"missing", Unknown::kMissing}});
}

void add_early_exit(Arguments& app, FileRequest& request) {
  const auto number = [](double& into, double below) {
    return [&into, below](const std::string& text) { into = parse_positive(text, below); };
  };
  app.heading("Stopping before the last tree");
  app.choice(
      "--early-exit", "For labels and --tolerance (default: where it saves time)",
      request.early_exit,
      {{"auto", EarlyExit::kAuto}, {"always", EarlyExit::kAlways}, {"never", EarlyExit::kNever}});
  app.value("--tolerance", "E", "Sample an averaging forest's trees, until within E of them all",
            number(request.tolerance, HUGE_VAL));
  app.value("--confidence", "P", "With that probability (default: 0.95)",
            number(request.confidence, 1));
}

void add_reading(Arguments& app, ReadOptions& read) {
  app.heading("Reading rows (needed only where a file is ambiguous)");
  app.choice(
      "--format", "The kind of text; .npy and gzip are always recognised", read.format,
      {{"auto", RowFormat::kAuto}, {"csv", RowFormat::kCsv}, {"libsvm", RowFormat::kLibsvm}});
  app.value("--delimiter", "CHAR", "Between cells: a character, tab or space",
            [&read](const std::string& text) { read.delimiter = parse_delimiter(text); });
  app.choice("--decimal", "The decimal mark", read.decimal_mark, {{".", '.'}, {",", ','}});
  app.choice("--header", "Whether there is one; skip passes over it and matches by position",
             read.header,
             {{"auto", HeaderRule::kAuto},
              {"yes", HeaderRule::kYes},
              {"no", HeaderRule::kNo},
              {"skip", HeaderRule::kSkip}});
  app.choice("--categories", "What categorical columns hold (default: values under a header)",
             read.categories,
             {{"auto", CategoryForm::kAuto},
              {"values", CategoryForm::kValues},
              {"codes", CategoryForm::kCodes}});
  app.choice("--index-base", "The LibSVM index of the model's first column", read.index_base,
             {{"0", 0U}, {"1", 1U}});
}

}  // namespace deepwood::cli
