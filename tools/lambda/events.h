#pragma once

#include <string>
#include <string_view>

#include "tools/serve/service.h"

namespace deepwood::lambda {

struct Outcome {
  int status = 0;  // as the server would give it
  bool is_error = false;
  std::string text;  // the function's result, or the error's message
};

// An event from a function URL is an HTTP request, and gets a response in that form. Any other is a
// body for POST /predict, and fails if that would.
Outcome handle_event(serve::Service& service, std::string_view event);

}  // namespace deepwood::lambda
