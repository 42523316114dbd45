#include "tools/serve/log.h"

#include <fmt/core.h>

#include <array>
#include <cstdio>
#include <ctime>

#include "tools/serve/json_text.h"

namespace deepwood::serve {

LogField::LogField(std::string_view key, std::string_view text)
    : json(fmt::format("\"{}\":{}", key, json_string(text))) {}

LogField::LogField(std::string_view key, double number)
    : json(fmt::format("\"{}\":{}", key, number)) {}

void log(Level level, std::string_view event, std::initializer_list<LogField> fields) {
  static constexpr std::array kLevels = {"info", "warning", "error"};
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  tm parts{};
  std::array<char, 32> time{};
  std::strftime(time.data(), time.size(), "%FT%T", gmtime_r(&now.tv_sec, &parts));
  std::string line =
      fmt::format(R"({{"time":"{}.{:03}Z","level":"{}","event":"{}")", time.data(),
                  now.tv_nsec / 1'000'000, kLevels.at(static_cast<size_t>(level)), event);
  for (const LogField& field : fields) add_json_item(line, field.json);
  std::fputs((line + "}\n").c_str(), stderr);
}

}  // namespace deepwood::serve
