#pragma once

#include <optional>
#include <string>
#include <string_view>

// What the text of a cell or of a name means, wherever it came from.
namespace deepwood {

// Without the ASCII white space around it.
std::string_view trimmed(std::string_view text);

// Trimmed, with ASCII letters in lower case.
std::string folded(std::string_view text);

// Whether it is blank, or one of the usual ways to write a missing value: NA, null, None, ...
bool means_missing(std::string_view text);

// A decimal number, true or false as 1 or 0, or NaN if it means missing. Space around it is
// ignored.
std::optional<double> text_to_number(std::string_view text);

// For messages: in quotes, with control characters and invalid UTF-8 escaped, and cut if long.
std::string quoted_text(std::string_view text);

}  // namespace deepwood
