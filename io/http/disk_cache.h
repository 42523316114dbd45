#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>

#include "io/base/descriptor.h"

namespace deepwood::http {

// Pages of one version of one object, in a sparse file: a checksum for each page, then the pages.
// A page counts only if its checksum holds, so threads and processes share the file without locks,
// and a crash or a full disk loses nothing but time.
//
// Ranges start on a page, and end on one or at the end of the object.
class DiskCache {
 public:
  // `folder` holds about `limit` bytes at most, of all objects. Throws kIo.
  DiskCache(const std::string& folder, uint64_t limit, const std::string& fingerprint,
            uint64_t object_size);

  // Fills `buffer` but for the part that it returns, which is empty if every page was there.
  std::span<std::byte> read(uint64_t offset, std::span<std::byte> buffer) const;
  void write(uint64_t offset, std::span<const std::byte> bytes);
  void clear();

 private:
  uint64_t checksum(uint64_t page, std::span<const std::byte> bytes) const;
  void make_room(uint64_t incoming);

  std::filesystem::path path_;
  Descriptor file_;
  uint64_t limit_;
  uint64_t seed_;
  uint64_t pages_start_;
  std::atomic<int64_t> allowance_{0};  // what may be written before the folder is measured again
  std::atomic<bool> full_{false};
};

}  // namespace deepwood::http
