#pragma once

#include <span>

#include "tools/serve/exchange.h"
#include "tools/serve/options.h"

namespace deepwood::serve {

// kLight passes over requests for leaves or the like, which a small body can make slow.
enum class Effort : uint8_t { kLight, kAny };

// Answers requests for predictions, which have been routed and have their bodies.
void answer_together(std::span<Exchange* const> exchanges, const ServiceOptions& options,
                     Effort effort);

}  // namespace deepwood::serve
