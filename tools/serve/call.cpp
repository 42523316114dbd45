#include "tools/serve/call.h"

#include <algorithm>

#include "io/base/error.h"
#include "src/rows/text.h"

namespace deepwood::serve {

void Call::set_row_count(size_t count) {
  if (count > max_rows) {
    throw Refusal(413, fmt::format("the request has more than the limit of {} rows", max_rows));
  }
  rows.count = count;
}

void Call::want(std::string_view output, bool binary) {
  std::string known;
  for (const NamedOutput& each : model.outputs()) {
    if (each.name != output && each.tensor != output) {
      known +=
          fmt::format("{}{}", known.empty() ? "" : ", ", speaks_tensors ? each.tensor : each.name);
    } else if (std::ranges::count(answers, &each, &Answer::output) > 0) {
      fail(ErrorKind::kBadRows, "the output {} is asked for twice", quoted_text(output));
    } else {
      return answers.push_back({&each, binary});
    }
  }
  fail(ErrorKind::kBadRows, "the model has no output {}; it has {}", quoted_text(output), known);
}

std::string_view Call::keep(std::string_view text) {
  const std::span<char> copy = allocate<char>(text.size() + 1);
  return {copy.data(), text.copy(copy.data(), text.size())};
}

}  // namespace deepwood::serve
