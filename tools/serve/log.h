#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

namespace deepwood::serve {

enum class Level : uint8_t { kInfo, kWarning, kError };

struct LogField {
  LogField(std::string_view key, std::string_view text);
  LogField(std::string_view key, double number);

  std::string json;
};

// One line of JSON on standard error. Thread-safe. Never give it a request's headers, target or
// body, nor a location but through `location_name`: any of them can hold a credential.
void log(Level level, std::string_view event, std::initializer_list<LogField> fields = {});

}  // namespace deepwood::serve
