#pragma once

#include <span>

#include "tools/serve/exchange.h"
#include "tools/serve/options.h"

namespace deepwood::serve {

// Answers requests for predictions, which have been routed and have their bodies.
void answer_together(std::span<Exchange* const> exchanges, const ServiceOptions& options);

}  // namespace deepwood::serve
