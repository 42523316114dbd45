#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "io/base/budget.h"
#include "io/base/descriptor.h"

namespace deepwood {

// The bytes of a file or of standard input ("-"), inflated if they are gzip's.
class ByteStream {
 public:
  // What inflating takes from the budget.
  static constexpr size_t kGzipMemory = 64 << 10;

  enum Reading : uint8_t { kInflated, kAsItIs };
  ByteStream(const std::string& path, Budget& budget, Reading reading = kInflated);
  // `text`, as it is. It must outlive the stream, which has no `read_at`.
  ByteStream(std::string name, std::string_view text);
  ~ByteStream();

  // For messages.
  const std::string& name() const { return name_; }

  // Reads until `into` is full, the input ends, or a pipe's writer pauses. With `wait` it returns
  // nothing only at the end.
  size_t read(std::span<char> into, bool wait);
  bool ended() const { return ended_; }

  // The share of the file that has been read; nothing for a pipe.
  std::optional<double> share_read() const;

  // Whether `read_at` works: the input is a plain file, uncompressed.
  bool seekable() const { return size_.has_value() && !gzip_; }
  uint64_t size() const { return size_.value_or(0); }
  // Fills `into`, or throws.
  void read_at(uint64_t offset, std::span<char> into) const;

 private:
  struct Gzip;

  bool has_more_now() const;
  size_t read_raw(std::span<char> into);
  size_t inflate_some(std::span<char> into);

  std::string name_;
  Descriptor file_;
  std::string_view text_;  // what is left, if there is no file
  uint64_t origin_ = 0;    // standard input may be a file that was read in part
  std::optional<uint64_t> size_;
  uint64_t position_ = 0;
  std::string peeked_;
  bool ended_ = false;
  std::chrono::steady_clock::time_point deadline_;
  std::unique_ptr<Gzip> gzip_;
};

}  // namespace deepwood
