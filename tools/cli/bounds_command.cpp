#include <limits>
#include <memory>

#include "tools/cli/commands.h"
#include "tools/cli/file_command.h"

namespace deepwood::cli {
namespace {

constexpr double kOpenEnd = std::numeric_limits<double>::infinity();

struct BoundsCommand : FileCommand {
  std::vector<RangeInFile> ranges;
};

std::pair<std::string, std::string> split_at_equals(const std::string& text, const char* form) {
  const size_t at = text.rfind('=');
  if (at == text.npos) fail(ErrorKind::kInvalidArgument, "{} is not {}", quoted_text(text), form);
  return {text.substr(0, at), text.substr(at + 1)};
}

RangeInFile::End parse_end(const std::string& text, double open) {
  if (trimmed(text).empty()) return open;
  if (const std::optional<double> number = text_to_number(text)) return *number;
  return text;
}

RangeInFile parse_range(const std::string& text) {
  const auto [column, ends] = split_at_equals(text, "COLUMN=LOW..HIGH");
  const size_t dots = ends.find("..");
  if (dots == ends.npos || ends.find("..", dots + 1) != ends.npos) {
    fail(ErrorKind::kInvalidArgument, "{} is not COLUMN=LOW..HIGH", quoted_text(text));
  }
  return {column, parse_end(ends.substr(0, dots), -kOpenEnd),
          parse_end(ends.substr(dots + 2), kOpenEnd)};
}

RangeInFile parse_within(const std::string& text) {
  const auto [column, amount] = split_at_equals(text, "COLUMN=DISTANCE");
  const double distance = text_to_number(amount).value_or(-1);
  if (!(distance >= 0)) {
    fail(ErrorKind::kInvalidArgument, "{} is not a distance of 0 or more", quoted_text(amount));
  }
  return {column, -distance, distance, true};
}

}  // namespace

void add_bounds(Arguments& program) {
  const auto command = std::make_shared<BoundsCommand>();
  BoundsCommand& bounds = *command;
  Arguments& app = program.command(
      "bounds", "Give limits of the prediction where columns are ranges or unknown");
  FileRequest& request = bounds.request;
  app.text("MODEL", "FILE", "A .wood file", bounds.model);
  app.text("ROWS", "FILE", "The other columns' values, as for predict", request.input);
  const auto add_range = [&](const char* name, const char* form, const char* help, auto parse) {
    app.value(
        name, form, help,
        [&bounds, parse](const std::string& text) { bounds.ranges.push_back(parse(text)); },
        Arguments::Times::kAny);
  };
  add_range("--range", "COLUMN=LOW..HIGH",
            "Each end is a number, a column of ROWS, or left out; may be repeated", parse_range);
  add_range("--within", "COLUMN=DISTANCE", "At most that far from the row's value; may be repeated",
            parse_within);
  add_range("--any", "COLUMN", "Unknown: any value, or none; may be repeated",
            [](const std::string& column) {
              return RangeInFile{column, -kOpenEnd, kOpenEnd};
            });
  app.choice("--output", "What to bound (default: score)", request.answers,
             {{"score", Output::kScore}, {"margin", Output::kMargin}});
  bounds.add_options(app);
  add_reading(app, request.read);
  const auto answer = [&bounds](const Model& model, const FileRequest& job) {
    bound_file(model, job, bounds.ranges);
  };
  app.action([command, answer] { command->run("bounding", answer); }, R"(Examples:
  deepwood bounds model.wood rows.csv --range age=30..40 --any city
  deepwood bounds model.wood rows.csv --within income=500 --keep id
  deepwood bounds model.wood rows.csv --range age=youngest..oldest)");
}

}  // namespace deepwood::cli
