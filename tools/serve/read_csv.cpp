#include <algorithm>
#include <initializer_list>
#include <utility>

#include "io/base/error.h"
#include "src/rows/text.h"
#include "tools/serve/call.h"
#include "tools/serve/json_text.h"

namespace deepwood::serve {
namespace {

template <class T>
void choose(T& into, std::string_view name, std::string_view value,
            std::initializer_list<std::pair<std::string_view, T>> choices) {
  std::string listed;
  for (const auto& [text, choice] : choices) {
    into = choice;
    if (text == value) return;
    listed += fmt::format(" {}", text);
  }
  fail(ErrorKind::kBadRows, "{} is {}, not one of:{}", name, quoted_text(value), listed);
}

// The reader's remedies are the command line's options, which here go in the query.
std::string as_query_advice(std::string message) {
  for (const std::string_view option : {"header", "delimiter", "decimal", "categories"}) {
    const std::string flag = fmt::format(" --{}", option);
    for (size_t at = 0; (at = message.find(flag, at)) != std::string::npos;) {
      if (message[at + flag.size()] == ' ') message[at + flag.size()] = '=';
      message.erase(at + 1, 1)[at + 1] = '?';
    }
  }
  return message;
}

size_t count_lines(std::string_view text) {
  size_t lines = 1;
  for (size_t i = 1; i < text.size(); ++i) {
    const char last = text[i - 1];
    const char next = text[i];
    lines += (last == '\n') | ((last == '\r') & (next != '\n'));
  }
  return lines;
}

}  // namespace

bool set_csv_option(ReadOptions& options, std::string_view name, std::string_view value) {
  if (name == "header") {
    choose(options.header, name, value,
           {{"yes", HeaderRule::kYes}, {"no", HeaderRule::kNo}, {"skip", HeaderRule::kSkip}});
  } else if (name == "delimiter") {
    choose(options.delimiter, name, value,
           {{",", ','}, {";", ';'}, {"|", '|'}, {"tab", '\t'}, {"space", ' '}});
  } else if (name == "decimal") {
    choose(options.decimal_mark, name, value, {{".", '.'}, {",", ','}});
  } else if (name == "categories") {
    choose(options.categories, name, value,
           {{"values", CategoryForm::kValues}, {"codes", CategoryForm::kCodes}});
  } else {
    return false;
  }
  return true;
}

void read_csv(Call& call, std::string_view text) {
  const size_t most_rows = std::min(count_lines(text), call.max_rows + 1);
  const size_t width = call.schema().columns.size();
  constexpr size_t kBytesPerCell = sizeof(double) + sizeof(std::string_view) + 8;
  call.exchange.memory.take(text.size(), 3);
  call.exchange.memory.take(most_rows + 4, (width + 1) * kBytesPerCell);

  call.csv_options.on_notice = [&call](const std::string& notice) {
    if (call.notice.empty()) call.notice = as_query_advice(notice);
  };
  const ReadSetting setting{call.schema(),
                            prepaid_budget(),
                            call.model.engine().context().threads,
                            call.csv_options,
                            {.memory = SIZE_MAX, .most_rows = most_rows}};
  try {
    call.csv = open_csv_text("the body", text, setting);
    BadRows bad(false);
    call.rows = call.csv->next(bad).rows;
    call.set_row_count(call.rows.count);
    for (const auto& [row, reason] : bad.reasons()) {
      throw Error(ErrorKind::kBadRows, call.csv->describe(row, reason));
    }
  } catch (const Error& error) {
    throw Error(error.kind(), as_query_advice(error.what()));
  }
  if (const auto* table = std::get_if<Table>(&call.rows.data)) {
    call.columns.assign(table->columns.begin(), table->columns.end());
  }
}

}  // namespace deepwood::serve
