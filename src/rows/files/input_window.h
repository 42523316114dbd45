#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "io/base/aligned_buffer.h"
#include "io/base/budget.h"
#include "src/rows/files/byte_stream.h"

namespace deepwood {

// The part of a stream that has been read and not yet consumed. It grows only to hold one long row.
class InputWindow {
 public:
  // This many bytes after `text()` may be loaded, for the sake of wide reads.
  static constexpr size_t kPadding = 64;
  static constexpr size_t kLargest = 16 << 20;

  InputWindow(const std::string& path, size_t capacity, Budget& budget);
  // Holds a copy of all of `text`.
  InputWindow(std::string name, std::string_view text, Budget& budget);

  ByteStream& stream() { return stream_; }
  const std::string& name() const { return stream_.name(); }
  size_t capacity() const { return capacity_; }

  std::span<char> text() const { return {data() + begin_, end_ - begin_}; }
  std::string_view view() const { return {data() + begin_, end_ - begin_}; }
  void consume(size_t bytes) { begin_ += bytes; }
  // Whether `text()` runs to the end of the input.
  bool ended() const { return stream_.ended(); }
  bool at_limit() const { return end_ - begin_ >= kLargest; }

  // Adds to the text, which moves; false if nothing came. See ByteStream::read for `wait`.
  bool extend(bool wait);

  // The share of the input that has been consumed; nothing for a pipe.
  std::optional<double> share_consumed() const;

 private:
  char* data() const { return reinterpret_cast<char*>(buffer_.data()); }
  void reallocate(size_t capacity);

  Budget& budget_;
  ByteStream stream_;
  Reservation memory_;
  AlignedBuffer buffer_;
  size_t capacity_ = 0;
  size_t begin_ = 0;
  size_t end_ = 0;
  uint64_t total_ = 0;
};

}  // namespace deepwood
