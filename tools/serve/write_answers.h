#pragma once

#include <string_view>

#include "tools/serve/call.h"

namespace deepwood::serve {

// The Open Inference Protocol's name for the type of an output's tensor.
std::string_view datatype_of(const AnswerShape& shape);

// About the most that one row of it adds to a response.
size_t most_response_bytes(const Answer& answer);

// Each sets the response, from the call's answers.
void write_predictions(Call& call, bool as_lines);
void write_tensors(Call& call);
void write_csv(Call& call, bool with_header);

}  // namespace deepwood::serve
