#include "io/fetcher.h"

#include <algorithm>
#include <array>
#include <memory>

#include "io/base/aligned_buffer.h"
#include "io/base/error.h"

namespace deepwood {
namespace {

using Deliver = std::function<void(uint32_t, std::span<const std::byte>)>;

// Staging is shared among at least so many merged reads, so that the device has work while one is
// being delivered.
constexpr size_t kLeastOverlap = 4;
constexpr size_t kLargestMerge = size_t{256} << 10;

uint64_t first_page(const Extent& extent) { return align_down(extent.offset, kReadAlignment); }
uint64_t pages_end(const Extent& extent) {
  return align_up(extent.offset + extent.size, kReadAlignment);
}

// One read, and the run of extents that it covers.
struct Flight {
  uint64_t offset;
  size_t size;
  size_t position;  // in staging
  size_t first;
  size_t end;
  bool delivered;
};

// One pass over sorted extents. Staging is a ring: reads take it in order, and give it back in
// order, whichever way round they complete.
class Sweep {
 public:
  Sweep(BlockSource& source, std::span<std::byte> staging, ReadCounters& counters,
        std::span<const Extent> extents)
      : staging_(staging),
        counters_(counters),
        extents_(extents),
        queue_(source.open_queue()),
        depth_(std::min(queue_->depth(), kMaxQueueDepth)),
        merge_limit_(std::min(staging.size() / kLeastOverlap, kLargestMerge)) {
    // Little staging caps the bandwidth at one filling of it for each round trip.
    const ReadCost cost = source.cost();
    gap_limit_ = static_cast<uint64_t>(
        cost.per_read * std::min(cost.bandwidth, static_cast<double>(staging.size()) /
                                                     std::max(cost.latency, 1e-9)));
  }

  void run(const Deliver& deliver) {
    while (next_ < extents_.size() || in_flight() > 0) {
      if (worth_submitting()) submit();
      Flight& done = flight(queue_->wait());
      for (const Extent& extent : extents_.subspan(done.first, done.end - done.first)) {
        deliver(extent.tag,
                staging_.subspan(done.position + (extent.offset - done.offset), extent.size));
      }
      done.delivered = true;
      while (in_flight() > 0 && flight(oldest_).delivered) ++oldest_;
    }
  }

 private:
  Flight& flight(uint64_t number) { return flights_[number % flights_.size()]; }
  size_t in_flight() const { return issued_ - oldest_; }
  bool wrapped() { return in_flight() > 0 && tail_ <= flight(oldest_).position; }

  // A system call for each completion would cost as much as the reads do.
  bool worth_submitting() {
    if (next_ == extents_.size()) return false;
    if (in_flight() == 0) return true;
    const size_t unused = flight(oldest_).position + (wrapped() ? 0 : staging_.size()) - tail_;
    return (depth_ - in_flight()) * 2 * kLeastOverlap >= depth_ &&
           unused * 2 * kLeastOverlap >= staging_.size();
  }

  // The next read: its first extent, and those that can follow within `limit` bytes.
  Flight merge(size_t limit) const {
    const uint64_t start = first_page(extents_[next_]);
    uint64_t stop = pages_end(extents_[next_]);
    size_t end = next_ + 1;
    for (; end < extents_.size(); ++end) {
      const Extent& extent = extents_[end];
      if (pages_end(extent) <= stop) continue;
      if (first_page(extent) > stop + gap_limit_ || pages_end(extent) - start > limit) break;
      stop = pages_end(extent);
    }
    return {start, stop - start, 0, next_, end, false};
  }

  // Finds staging for the next read, if there is any.
  bool place(Flight& read) {
    if (in_flight() == 0) tail_ = 0;
    const size_t oldest = in_flight() > 0 ? flight(oldest_).position : 0;
    const size_t room = (wrapped() ? oldest : staging_.size()) - tail_;
    read = merge(wrapped() ? merge_limit_ : std::min(merge_limit_, room));
    read.position = tail_;
    if (read.size > room) {
      if (wrapped()) return false;
      read = merge(merge_limit_);
      if (read.size > oldest) return false;
    }
    tail_ = read.position + read.size;
    return true;
  }

  void submit() {
    std::array<Read, kBatch> batch;
    size_t count = kBatch;
    while (count == kBatch) {
      uint64_t bytes = 0;
      Flight read;
      for (count = 0;
           count < kBatch && next_ < extents_.size() && in_flight() < depth_ && place(read);
           ++count) {
        batch[count] = {read.offset, staging_.subspan(read.position, read.size), issued_};
        flight(issued_++) = read;
        next_ = read.end;
        bytes += read.size;
      }
      if (count == 0) return;
      counters_.reads.fetch_add(count, std::memory_order_relaxed);
      counters_.bytes.fetch_add(bytes, std::memory_order_relaxed);
      queue_->submit(std::span(batch).first(count));
    }
  }

  // The device starts on one batch while the kernel prepares the next.
  static constexpr size_t kBatch = 32;

  std::span<std::byte> staging_;
  ReadCounters& counters_;
  std::span<const Extent> extents_;
  std::unique_ptr<ReadQueue> queue_;
  size_t depth_;
  size_t merge_limit_;
  uint64_t gap_limit_ = 0;
  size_t next_ = 0;  // the first extent that no read covers
  size_t tail_ = 0;  // where the newest read ends in staging
  uint64_t oldest_ = 0;
  uint64_t issued_ = 0;
  std::array<Flight, kMaxQueueDepth> flights_;
};

}  // namespace

size_t Fetcher::least_staging(size_t largest) {
  return align_up(largest + kReadAlignment - 1, kReadAlignment);
}

Fetcher::Fetcher(BlockSource& source, std::span<std::byte> staging, ReadCounters& counters)
    : source_(source),
      staging_(staging.first(align_down(staging.size(), kReadAlignment))),
      counters_(counters) {}

void Fetcher::fetch(std::span<Extent> extents, const Deliver& deliver) {
  const uint64_t size = source_.size();
  for (const Extent& extent : extents) {
    if (extent.offset > size || extent.size > size - extent.offset) {
      fail(ErrorKind::kDamaged,
           "{}: {} bytes at byte {} lie outside the file, which has {}; it is truncated or damaged",
           source_.name(), extent.size, extent.offset, size);
    }
    if (pages_end(extent) - first_page(extent) > staging_.size()) {
      fail(ErrorKind::kBudget, "{}: {} bytes at byte {} do not fit the {} set aside for reading",
           source_.name(), extent.size, extent.offset, staging_.size());
    }
  }
  size_t count = 0;
  for (Extent& extent : extents) {
    if (extent.size == 0) {
      deliver(extent.tag, {});
    } else {
      std::swap(extents[count++], extent);
    }
  }
  if (count == 0) return;
  extents = extents.first(count);
  if (!std::ranges::is_sorted(extents, {}, &Extent::offset)) {
    std::ranges::sort(extents, {}, &Extent::offset);
  }
  try {
    Sweep(source_, staging_, counters_, extents).run(deliver);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kDamaged) source_.forget();
    throw;
  }
}

}  // namespace deepwood
