#pragma once

#include <sys/types.h>

#include <cstdint>
#include <span>
#include <string>

#include "io/base/descriptor.h"
#include "io/block_source.h"

namespace deepwood {

struct OpenFile {
  std::string path;
  Descriptor descriptor;
  uint64_t size = 0;  // when it was opened
  bool direct = false;
};

// A read that the system may answer in several parts.
class FileRead {
 public:
  FileRead() = default;
  explicit FileRead(const Read& read) : read_(read) {}

  uint64_t tag() const { return read_.tag; }
  // What to ask the system for next.
  uint64_t offset() const { return read_.offset + start_; }
  std::span<std::byte> buffer() const { return read_.buffer.subspan(start_); }

  // Takes the system's answer, a count or a negated errno, and says whether the read is whole.
  // Throws as ReadQueue::wait does.
  bool advance(const OpenFile& file, ssize_t answer);

 private:
  Read read_;
  size_t start_ = 0;
  size_t done_ = 0;
};

}  // namespace deepwood
