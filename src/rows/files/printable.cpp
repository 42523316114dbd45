#include "src/rows/files/printable.h"

#include <fmt/core.h>
#include <rapidjson/encodings.h>
#include <rapidjson/stream.h>
// After stream.h, which it needs.
#include <rapidjson/memorystream.h>

#include <algorithm>

namespace deepwood {
namespace {

// The bytes that the first character takes; 0 if it is not UTF-8.
size_t decode_first(std::string_view text, unsigned& code) {
  rapidjson::MemoryStream stream(text.data(), text.size());
  return rapidjson::UTF8<>::Decode(stream, &code) ? stream.Tell() : 0;
}

bool acts_on_terminal(unsigned code) {
  const bool control = code < 0x20 || (code >= 0x7f && code < 0xa0);
  const bool reorders = code == 0x61c || code == 0x200e || code == 0x200f ||
                        (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  return control || reorders;
}

}  // namespace

std::optional<std::u32string> decode_utf8(std::string_view text) {
  std::u32string result;
  while (!text.empty()) {
    unsigned code = 0;
    const size_t size = decode_first(text, code);
    if (size == 0) return std::nullopt;
    result.push_back(code);
    text.remove_prefix(size);
  }
  return result;
}

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    unsigned code = 0;
    const size_t size = decode_first(text, code);
    if (size > 0 && !acts_on_terminal(code)) {
      result += text.substr(0, size);
    } else if (size > 1) {
      result += fmt::format("\\u{:04x}", code);
    } else {
      result += fmt::format("\\x{:02x}", static_cast<unsigned char>(text.front()));
    }
    text.remove_prefix(std::max<size_t>(size, 1));
  }
  return result;
}

}  // namespace deepwood
