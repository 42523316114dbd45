#pragma once

#include <array>
#include <charconv>
#include <cmath>
#include <string>
#include <string_view>
#include <type_traits>

#include "io/base/budget.h"
#include "src/import/json.h"
#include "tools/serve/exchange.h"

// JSON in requests and responses.
namespace deepwood::serve {

// Charges the document to `memory` before making it. It must stay on this thread.
JsonDocument parse_request_json(std::string_view text, Allowance& memory);

// In quotes, and valid whatever bytes `text` has.
std::string json_string(std::string_view text);

// With the fewest digits that give it back. NaN is null, and infinity is too large a number.
template <class Number>
void put_json_number(std::string& out, Number number) {
  if constexpr (std::is_floating_point_v<Number>) {
    if (!std::isfinite(number)) {
      out += std::isnan(number) ? "null" : number > 0 ? "1e999" : "-1e999";
      return;
    }
  }
  std::array<char, 32> text;
  const std::string_view digits(text.data(), std::to_chars(text.begin(), text.end(), number).ptr);
  out += digits;
  // So that clients read every score as a real number, and -0 keeps its sign.
  if (std::is_floating_point_v<Number> && digits.find_first_of(".e") == digits.npos) out += ".0";
}

// Adds `item` to the array or object that `json` ends inside, after a comma if it needs one.
void add_json_item(std::string& json, std::string_view item);

// For readers that want a Budget, when an Allowance has paid already. It belongs to this thread.
Budget& prepaid_budget();

}  // namespace deepwood::serve
