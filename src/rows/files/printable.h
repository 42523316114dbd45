#pragma once

#include <optional>
#include <string>
#include <string_view>

// Users' text, which should be UTF-8 and may be anything.
namespace deepwood {

// Nothing if the text is not UTF-8.
std::optional<std::u32string> decode_utf8(std::string_view text);

// Safe to show on a terminal: control characters, marks that reorder text and bytes that are not
// UTF-8 become escapes.
std::string printable(std::string_view text);

}  // namespace deepwood
