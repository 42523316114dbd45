#include "layout/format/compression.h"

#include <zstd.h>

#include <new>

#include "io/base/error.h"

namespace deepwood {

Compressor::Compressor() : context_(ZSTD_createCCtx(), ZSTD_freeCCtx) {
  if (!context_) throw std::bad_alloc();
}

Buffer Compressor::compress(Bytes bytes) {
  constexpr int kLevel = 1;  // units are too small for a longer search to find more
  Buffer frame(ZSTD_compressBound(bytes.size()));
  const size_t size = ZSTD_compressCCtx(static_cast<ZSTD_CCtx*>(context_.get()), frame.data(),
                                        frame.size(), bytes.data(), bytes.size(), kLevel);
  if (ZSTD_isError(size) != 0) throw std::bad_alloc();  // nothing else can fail
  frame.resize(size);
  return frame;
}

Bytes Decompressor::decompress(Bytes frame, std::span<std::byte> room) {
  if (!context_) context_.reset(ZSTD_createDCtx(), ZSTD_freeDCtx);
  if (!context_) throw std::bad_alloc();
  const size_t size = ZSTD_decompressDCtx(static_cast<ZSTD_DCtx*>(context_.get()), room.data(),
                                          room.size(), frame.data(), frame.size());
  if (ZSTD_isError(size) != 0) {
    fail(ErrorKind::kDamaged, "a unit cannot be decompressed: {}", ZSTD_getErrorName(size));
  }
  return room.first(size);
}

}  // namespace deepwood
