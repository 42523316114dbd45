#pragma once

#include <array>
#include <cstdint>
#include <memory>

#include "layout/format/bytes.h"
#include "layout/format/format.h"

namespace deepwood {

// XXH3, seeded with the bytes' offset in the file.
uint64_t checksum(Bytes bytes, uint64_t offset);
uint64_t checksum(const Header& header);

Ref make_ref(Bytes unit, uint64_t offset);

// The one place where units are verified. Throws kDamaged.
void check(const Ref& ref, Bytes unit);

// Computes a file's id.
class FileHasher {
 public:
  FileHasher();
  void add(Bytes bytes);
  std::array<uint64_t, 2> id() const;

 private:
  std::shared_ptr<void> state_;
};

}  // namespace deepwood
