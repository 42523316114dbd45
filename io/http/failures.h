#pragma once

#include "io/http/exchange.h"

// Which failures deserve another attempt, and what to say about those that do not.
namespace deepwood::http {

// Whether the reply is the start of the range that was asked for, of whatever version.
bool holds_range(const Exchange& exchange);

// Counts one more failure in `failures`, and returns how long to wait before the next attempt.
// Throws kIo, with the cause and any remedy, if there is to be none.
Clock::duration back_off(const Exchange& exchange, size_t& failures, const Settings& settings);

}  // namespace deepwood::http
