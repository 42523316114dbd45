#include "io/read_range.h"

#include <algorithm>
#include <array>

#include "io/base/aligned_buffer.h"
#include "io/base/error.h"

namespace deepwood {

void read_range(BlockSource& source, uint64_t offset, uint64_t size,
                const std::function<void(std::span<const std::byte>)>& take) {
  if (offset > source.size() || size > source.size() - offset) {
    fail(ErrorKind::kDamaged, "{}: {} bytes at byte {} lie outside it", source.name(), size,
         offset);
  }
  const uint64_t end = offset + size;
  const AlignedBuffer staging(
      std::min<uint64_t>(kRangeStaging, align_up(size, kReadAlignment) + kReadAlignment),
      kReadAlignment);
  const std::unique_ptr<ReadQueue> queue = source.open_queue();
  while (offset < end) {
    const uint64_t start = align_down(offset, kReadAlignment);
    const uint64_t stop = std::min(end, start + staging.size());
    queue->submit(
        std::array{Read{start, staging.span().first(align_up(stop - start, kReadAlignment))}});
    queue->wait();
    take(staging.span().subspan(offset - start, stop - offset));
    offset = stop;
  }
}

std::vector<std::byte> read_range(BlockSource& source, uint64_t offset, size_t size) {
  std::vector<std::byte> bytes;
  read_range(source, offset, size, [&](std::span<const std::byte> piece) {
    bytes.reserve(size);
    bytes.insert(bytes.end(), piece.begin(), piece.end());
  });
  return bytes;
}

}  // namespace deepwood
