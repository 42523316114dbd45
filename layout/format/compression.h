#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "layout/format/bytes.h"

// Units as zstd frames. Each object serves one thread at a time.
namespace deepwood {

class Compressor {
 public:
  static constexpr size_t kMemory = size_t{1} << 20;

  Compressor();
  Buffer compress(Bytes bytes);

 private:
  std::shared_ptr<void> context_;
};

class Decompressor {
 public:
  static constexpr size_t kMemory = size_t{160} << 10;  // taken on first use

  // The part of `room` that was filled. Throws kDamaged.
  Bytes decompress(Bytes frame, std::span<std::byte> room);

 private:
  std::shared_ptr<void> context_;
};

}  // namespace deepwood
