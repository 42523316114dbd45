#include "layout/format/notes.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "io/base/error.h"

namespace deepwood {
namespace {

enum class CoverFormat : uint8_t { kCount, kFloat32, kFloat64 };

CoverFormat format_of(double cover) {
  if (cover < 0x1p32 && cover == static_cast<uint32_t>(cover)) return CoverFormat::kCount;
  return static_cast<float>(cover) == cover ? CoverFormat::kFloat32 : CoverFormat::kFloat64;
}

void append_varint(uint32_t value, Buffer& out) {
  for (; value >= 0x80; value >>= 7) out.push_back(static_cast<std::byte>(value | 0x80));
  out.push_back(static_cast<std::byte>(value));
}

template <class T>
T take(Bytes& rest) {
  if (rest.size() < sizeof(T)) fail(ErrorKind::kDamaged, "a cell's notes are too short");
  return load<T>(std::exchange(rest, rest.subspan(sizeof(T))).data());
}

uint32_t take_varint(Bytes& rest) {
  uint32_t value = 0;
  for (int shift = 0; shift < 32; shift += 7) {
    const uint32_t byte = take<uint8_t>(rest);
    value |= (byte & 0x7F) << shift;
    if (byte < 0x80) break;
  }
  return value;
}

}  // namespace

Buffer encode_notes(const Tree& tree, std::span<const uint32_t> leaves) {
  Buffer out;
  out.reserve(2 * leaves.size() + 8);
  uint32_t previous = 0;
  CoverFormat format = CoverFormat::kCount;
  bool fit_floats = true;
  for (const uint32_t leaf : leaves) {
    const uint32_t step = tree.ids[leaf] - std::exchange(previous, tree.ids[leaf]);
    append_varint(step << 1 ^ -(step >> 31), out);
    format = std::max(format, format_of(tree.covers[leaf]));
    fit_floats = fit_floats && static_cast<float>(tree.covers[leaf]) == tree.covers[leaf];
  }
  if (format == CoverFormat::kFloat32 && !fit_floats) format = CoverFormat::kFloat64;
  append(out, bytes_of(format));
  for (const uint32_t leaf : leaves) {
    const double cover = tree.covers[leaf];
    if (format == CoverFormat::kCount) {
      append_varint(static_cast<uint32_t>(cover), out);
    } else if (format == CoverFormat::kFloat32) {
      append(out, bytes_of(static_cast<float>(cover)));
    } else {
      append(out, bytes_of(cover));
    }
  }
  return out;
}

void decode_notes(Bytes notes, std::span<uint32_t> ids, std::span<double> covers) {
  uint32_t previous = 0;
  for (uint32_t& id : ids) {
    const uint32_t folded = take_varint(notes);
    id = previous += folded >> 1 ^ -(folded & 1);
  }
  const auto format = take<CoverFormat>(notes);
  for (double& cover : covers) {
    if (format == CoverFormat::kCount) {
      cover = take_varint(notes);
    } else {
      cover = format == CoverFormat::kFloat32 ? take<float>(notes) : take<double>(notes);
    }
    if (!std::isfinite(cover) || cover < 0) fail(ErrorKind::kDamaged, "a leaf's cover is invalid");
  }
}

}  // namespace deepwood
