#include "layout/format/checksum.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <cstddef>

#include "io/base/error.h"

namespace deepwood {

uint64_t checksum(Bytes bytes, uint64_t offset) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), offset);
}

uint64_t checksum(const Header& header) {
  return checksum(bytes_of(header).first(offsetof(Header, checksum)), 0);
}

Ref make_ref(Bytes unit, uint64_t offset) {
  return {static_cast<uint32_t>(offset), static_cast<uint32_t>(offset >> 32 | unit.size() << 8),
          static_cast<uint32_t>(checksum(unit, offset))};
}

void check(const Ref& ref, Bytes unit) {
  if (static_cast<uint32_t>(checksum(unit, ref.offset())) != ref.checksum) {
    fail(ErrorKind::kDamaged, "the {} bytes at offset {} fail their checksum", unit.size(),
         ref.offset());
  }
}

FileHasher::FileHasher() : state_(std::make_shared<XXH3_state_t>()) {
  XXH3_128bits_reset(static_cast<XXH3_state_t*>(state_.get()));
}

void FileHasher::add(Bytes bytes) {
  XXH3_128bits_update(static_cast<XXH3_state_t*>(state_.get()), bytes.data(), bytes.size());
}

std::array<uint64_t, 2> FileHasher::id() const {
  const XXH128_hash_t hash = XXH3_128bits_digest(static_cast<XXH3_state_t*>(state_.get()));
  return {hash.high64, hash.low64};
}

}  // namespace deepwood
