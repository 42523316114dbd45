#include "src/rows/files/npy_header.h"

#include <charconv>

#include "io/base/error.h"
#include "src/rows/text.h"

namespace deepwood {
namespace {

constexpr size_t kLongestHeader = 64 << 10;

[[noreturn]] void refuse(const InputWindow& input, std::string_view cause) {
  fail(ErrorKind::kBadRows, "{}: the .npy header {}", input.name(), cause);
}

std::string_view opening(InputWindow& input, size_t size) {
  while (input.view().size() < size) {
    if (!input.extend(true)) refuse(input, "is cut short");
  }
  return input.view().substr(0, size);
}

// What follows 'key': in the dict.
std::string_view after_key(const InputWindow& input, std::string_view dict, std::string_view key) {
  const size_t colon = dict.find(':', dict.find(key));
  if (colon == dict.npos) refuse(input, fmt::format("has no {}", key));
  return trimmed(dict.substr(colon + 1));
}

std::vector<uint64_t> parse_shape(const InputWindow& input, std::string_view text) {
  const size_t close = text.find(')');
  if (!text.starts_with('(') || close == text.npos) refuse(input, "has a malformed shape");
  std::vector<uint64_t> shape;
  for (text = trimmed(text.substr(1, close - 1)); !text.empty();) {
    const auto [end, error] =
        std::from_chars(text.data(), text.data() + text.size(), shape.emplace_back());
    text = trimmed(text.substr(end - text.data()));
    if (error != std::errc() || !(text.empty() || text.starts_with(','))) {
      refuse(input, "has a malformed shape");
    }
    if (!text.empty()) text = trimmed(text.substr(1));
  }
  return shape;
}

}  // namespace

NpyHeader read_npy_header(InputWindow& input) {
  const size_t version_end = kNpyMagic.size() + 2;
  const int version = static_cast<unsigned char>(opening(input, version_end)[kNpyMagic.size()]);
  if (version < 1 || version > 3) refuse(input, fmt::format("has the unknown version {}", version));
  const size_t start = version_end + (version == 1 ? 2 : 4);
  const std::string_view prefix = opening(input, start);
  size_t length = 0;
  for (size_t at = start; at-- > version_end;) {
    length = length << 8 | static_cast<unsigned char>(prefix[at]);
  }
  if (length > kLongestHeader) refuse(input, "is longer than any array of numbers needs");
  const std::string_view dict = opening(input, start + length).substr(start);

  NpyHeader header;
  const std::string_view type = after_key(input, dict, "descr");
  if (!type.starts_with('\'') && !type.starts_with('"')) {
    refuse(input, "describes named fields; save a plain array of numbers, or CSV");
  }
  header.type = type.substr(1, type.find(type[0], 1) - 1);
  const std::string_view order = after_key(input, dict, "fortran_order");
  header.fortran_order = order.starts_with("True");
  if (!header.fortran_order && !order.starts_with("False")) refuse(input, "has a malformed order");
  header.shape = parse_shape(input, after_key(input, dict, "shape"));
  header.size = start + length;
  input.consume(header.size);
  return header;
}

std::string format_npy_header(const NpyHeader& header) {
  constexpr size_t kDictSize = 128 - 10;  // holds two 20-digit numbers, and aligns the data
  std::string shape;
  for (const uint64_t size : header.shape) shape += fmt::format("{},", size);
  const std::string dict = fmt::format("{{'descr': '{}', 'fortran_order': {}, 'shape': ({})}}",
                                       header.type, header.fortran_order ? "True" : "False", shape);
  const std::string version_and_length = {1, 0, kDictSize, 0};
  return fmt::format("{}{}{:<{}}\n", kNpyMagic, version_and_length, dict, kDictSize - 1);
}

}  // namespace deepwood
