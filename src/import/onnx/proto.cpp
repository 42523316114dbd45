#include "src/import/onnx/proto.h"

#include <algorithm>
#include <protozero/varint.hpp>
#include <utility>

#include "io/base/error.h"

namespace deepwood {
namespace {

using Wire = protozero::pbf_wire_type;
using Encoding = ProtoList::Encoding;

constexpr size_t kMaxText = 4096;

}  // namespace

ProtoReader::ProtoReader(ModelFile& file, FileRange range)
    : file_(&file), position_(range.begin), end_(range.end) {}

void ProtoReader::fail_malformed() const {
  fail(ErrorKind::kBadModel, "its ONNX data is damaged or cut short at byte {}", position_);
}

std::string_view ProtoReader::window(size_t least) {
  const uint64_t wanted_end = std::min(position_ + least, end_);
  if (position_ < buffer_begin_ || wanted_end > buffer_begin_ + buffer_.size()) {
    buffer_begin_ = position_;
    buffer_.resize(std::min<uint64_t>(kBufferSize, end_ - position_));
    file_->seek(position_);
    file_->read(buffer_.data(), buffer_.size());
  }
  return std::string_view(buffer_.data(), buffer_.size()).substr(position_ - buffer_begin_);
}

void ProtoReader::advance(uint64_t count) {
  if (count > end_ - position_) fail_malformed();
  position_ += count;
}

uint64_t ProtoReader::varint() {
  const std::string_view bytes = window(protozero::max_varint_length);
  const char* next = bytes.data();
  try {
    const uint64_t value = protozero::decode_varint(&next, bytes.data() + bytes.size());
    position_ += next - bytes.data();
    return value;
  } catch (const protozero::exception&) {
    fail_malformed();
  }
}

void ProtoReader::read(void* out, size_t count) {
  const std::string_view bytes = window(count);
  advance(count);
  bytes.copy(static_cast<char*>(out), count);
}

bool ProtoReader::next() {
  if (position_ == end_) return false;
  const uint64_t key = varint();
  if (key >> 3 == 0 || key >> 32 != 0) fail_malformed();
  field_ = key >> 3;
  wire_ = static_cast<Wire>(key & 7);
  return true;
}

void ProtoReader::expect(Wire wire) const {
  if (wire_ != wire) fail_malformed();
}

int64_t ProtoReader::integer() {
  expect(Wire::varint);
  return static_cast<int64_t>(varint());
}

FileRange ProtoReader::range() {
  expect(Wire::length_delimited);
  const uint64_t size = varint();
  advance(size);
  return {position_ - size, position_};
}

std::string ProtoReader::text() {
  const auto [begin, end] = range();
  if (end - begin > kMaxText) {
    fail(ErrorKind::kBadModel, "the name or label at byte {} is longer than {} bytes", begin,
         kMaxText);
  }
  std::string text(end - begin, '\0');
  move_to(begin);
  read(text.data(), text.size());
  return text;
}

void ProtoReader::skip() {
  if (wire_ == Wire::varint) {
    varint();
  } else if (wire_ == Wire::fixed32 || wire_ == Wire::fixed64) {
    advance(wire_ == Wire::fixed32 ? 4 : 8);
  } else {
    range();
  }
}

ListReader::ListReader(ModelFile& file, const ProtoList& list)
    : list_(list), reader_(file, list.range) {}

bool ListReader::more() {
  while (!at_value_ && reader_.position() >= packed_end_) {
    if (packed_end_ != 0 && reader_.position() != std::exchange(packed_end_, 0)) {
      fail(ErrorKind::kBadModel, "{} ends in the middle of a value", list_.name);
    }
    if (!reader_.next()) return false;
    if (reader_.field() != list_.field) {
      reader_.skip();
    } else if (list_.encoding == Encoding::kText) {
      at_value_ = true;
    } else if (reader_.is_delimited()) {
      const FileRange packed = reader_.range();
      reader_.move_to(packed.begin);
      packed_end_ = packed.end;
    } else {
      reader_.expect(list_.encoding == Encoding::kVarint  ? Wire::varint
                     : list_.encoding == Encoding::kFloat ? Wire::fixed32
                                                          : Wire::fixed64);
      at_value_ = true;
    }
  }
  return true;
}

void ListReader::begin_value() {
  if (!more()) fail(ErrorKind::kBadModel, "{} is missing, or has too few values", list_.name);
  at_value_ = false;
}

template <class T>
T ListReader::fixed() {
  T value{};
  reader_.read(&value, sizeof value);
  return value;
}

int64_t ListReader::integer() {
  begin_value();
  switch (list_.encoding) {
    case Encoding::kVarint:
      return static_cast<int64_t>(reader_.varint());
    case Encoding::kByte:
      return fixed<uint8_t>();
    case Encoding::kInt32:
      return fixed<int32_t>();
    case Encoding::kInt64:
      return fixed<int64_t>();
    default:
      fail(ErrorKind::kBadModel, "{} does not hold integers", list_.name);
  }
}

uint32_t ListReader::index(uint64_t limit) {
  const int64_t value = integer();
  if (static_cast<uint64_t>(value) >= limit) {
    fail(ErrorKind::kBadModel, "{} holds {}, which is not from 0 to {}", list_.name, value,
         static_cast<int64_t>(limit) - 1);
  }
  return value;
}

double ListReader::number() {
  if (list_.encoding != Encoding::kFloat && list_.encoding != Encoding::kDouble) {
    return static_cast<double>(integer());
  }
  begin_value();
  return list_.encoding == Encoding::kFloat ? fixed<float>() : fixed<double>();
}

std::string ListReader::text() {
  begin_value();
  if (list_.encoding != Encoding::kText) {
    fail(ErrorKind::kBadModel, "{} does not hold text", list_.name);
  }
  return reader_.text();
}

void ListReader::finish() {
  if (more()) fail(ErrorKind::kBadModel, "{} has too many values", list_.name);
}

}  // namespace deepwood
