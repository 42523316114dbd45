#pragma once

#include <optional>
#include <span>

#include "tools/serve/call.h"

namespace deepwood::serve {

// Fills in each call's answers, or refuses its exchange. Small calls that ask the same of one model
// are scored as one batch, in which a bad row fails only its own call. Reorders `calls`.
void score_calls(std::span<Call*> calls, std::optional<Unknown> unknown);

}  // namespace deepwood::serve
