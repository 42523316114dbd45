#pragma once

#include <cstddef>
#include <cstdint>
#include <protozero/types.hpp>
#include <string>
#include <vector>

#include "src/import/model_file.h"

// Protocol Buffers, read in place. ONNX keeps each property of the nodes in a list of its own, so
// to read a tree at a time is to follow a dozen places in the file at once.
namespace deepwood {

struct FileRange {
  uint64_t begin = 0;
  uint64_t end = 0;
};

// The fields of one message. Malformed bytes throw kBadModel.
class ProtoReader {
 public:
  static constexpr size_t kBufferSize = size_t{16} << 10;

  // The file must outlive the reader, and may serve many at once.
  ProtoReader(ModelFile& file, FileRange range);

  // Moves to the next field, whose value must then be taken or skipped.
  bool next();
  uint32_t field() const { return field_; }
  bool is_delimited() const { return wire_ == protozero::pbf_wire_type::length_delimited; }
  // Throws unless the field's value is stored in this way.
  void expect(protozero::pbf_wire_type wire) const;

  int64_t integer();
  // Of a message, a string or a packed list, which is passed over.
  FileRange range();
  std::string text();
  void skip();

  // The bytes themselves, for the values of a packed list.
  uint64_t position() const { return position_; }
  void move_to(uint64_t position) { position_ = position; }
  uint64_t varint();
  void read(void* out, size_t count);

 private:
  // The bytes from here on: at least `least`, unless the message ends first.
  std::string_view window(size_t least);
  void advance(uint64_t count);
  [[noreturn]] void fail_malformed() const;

  ModelFile* file_;
  uint64_t position_;
  uint64_t end_;
  std::vector<char> buffer_;
  uint64_t buffer_begin_ = 0;
  uint32_t field_ = 0;
  protozero::pbf_wire_type wire_ = protozero::pbf_wire_type::unknown;
};

// Where the values of an attribute or a tensor are: in every `field` of the message at `range`.
struct ProtoList {
  enum class Encoding : uint8_t { kVarint, kFloat, kDouble, kByte, kInt32, kInt64, kText };

  std::string name;
  FileRange range;
  uint32_t field = 0;
  Encoding encoding = Encoding::kVarint;
};

// The values of a list, one by one, whether they are packed or not. Taking one past the end, or of
// the wrong type, throws kBadModel.
class ListReader {
 public:
  ListReader(ModelFile& file, const ProtoList& list);

  bool more();
  int64_t integer();
  // An integer from 0 to `limit` - 1.
  uint32_t index(uint64_t limit);
  double number();
  std::string text();
  // Throws if any value is left.
  void finish();

 private:
  void begin_value();
  template <class T>
  T fixed();

  ProtoList list_;
  ProtoReader reader_;
  uint64_t packed_end_ = 0;
  bool at_value_ = false;
};

}  // namespace deepwood
