#include "tools/serve/json_text.h"

#include <fmt/core.h>
#include <rapidjson/stringbuffer.h>
#include <rapidjson/writer.h>

#include <algorithm>

#include "src/rows/files/printable.h"

namespace deepwood::serve {

JsonDocument parse_request_json(std::string_view text, Allowance& memory) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  // Every item but the first follows one of these, and a growing array is held twice for a moment.
  size_t items = 1;
  for (const char c : text) items += (c == ',') | (c == ':') | (c == '[') | (c == '{');
  memory.take(items * sizeof(JsonItem) + text.size(), 2);
  return parse_json(text, prepaid_budget());
}

std::string json_string(std::string_view text) {
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
  if (std::ranges::all_of(text, is_plain)) return fmt::format("\"{}\"", text);
  const std::string valid = decode_utf8(text) ? std::string(text) : printable(text);
  rapidjson::StringBuffer buffer;
  rapidjson::Writer<rapidjson::StringBuffer>(buffer).String(valid.data(), valid.size());
  return {buffer.GetString(), buffer.GetSize()};
}

void add_json_item(std::string& json, std::string_view item) {
  if (!json.ends_with('[') && !json.ends_with('{')) json += ',';
  json += item;
}

Budget& prepaid_budget() {
  thread_local Budget budget(SIZE_MAX);
  return budget;
}

}  // namespace deepwood::serve
