#pragma once

#include <string>
#include <string_view>

#include "io/base/budget.h"
#include "src/api/json_number.h"
#include "src/import/json.h"
#include "tools/serve/exchange.h"

// JSON in requests and responses.
namespace deepwood::serve {

// Charges the document to `memory` before making it. It must stay on this thread.
JsonDocument parse_request_json(std::string_view text, Allowance& memory);

// In quotes, and valid whatever bytes `text` has.
std::string json_string(std::string_view text);

// Adds `item` to the array or object that `json` ends inside, after a comma if it needs one.
void add_json_item(std::string& json, std::string_view item);

// For readers that want a Budget, when an Allowance has paid already. It belongs to this thread.
Budget& prepaid_budget();

}  // namespace deepwood::serve
