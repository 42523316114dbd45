#include "io/spliced_source.h"

#include <algorithm>
#include <map>
#include <utility>

#include "io/base/error.h"

namespace deepwood {
namespace {

struct Splicing {
  std::vector<std::byte> head;
  std::vector<Splice> splices;  // their volumes are indices
  std::vector<std::unique_ptr<BlockSource>> volumes;
};

// Splits each read into one for each splice that it meets, and queues those by volume.
class SplicedQueue final : public ReadQueue {
 public:
  explicit SplicedQueue(const Splicing& splicing)
      : splicing_(splicing), lanes_(splicing.volumes.size()) {}

  size_t depth() const override { return kMaxQueueDepth; }

  void submit(std::span<const Read> reads) override {
    for (const Read& read : reads) split(read);
    advance();
  }

  uint64_t wait() override {
    while (whole_.empty()) {
      Lane& lane = *std::ranges::find_if(lanes_, [](const Lane& l) { return l.in_flight > 0; });
      const size_t flight = lane.queue->wait();
      --lane.in_flight;
      settle(flight);
      if (waiting_ > 0) advance();
    }
    const size_t flight = whole_.back();
    whole_.pop_back();
    idle_.push_back(flight);
    const Read& read = flights_[flight].read;
    if (read.offset == 0) std::ranges::copy(splicing_.head, read.buffer.begin());
    return read.tag;
  }

 private:
  // Each open queue holds a ring.
  static constexpr size_t kMostOpenLanes = 4;

  struct Flight {
    Read read;
    size_t unsettled = 0;
  };
  struct Lane {
    std::unique_ptr<ReadQueue> queue;
    std::vector<Read> waiting;
    size_t in_flight = 0;
  };

  void split(const Read& read) {
    if (idle_.empty()) {
      idle_.push_back(flights_.size());
      flights_.emplace_back();
    }
    const size_t flight = idle_.back();
    idle_.pop_back();
    flights_[flight] = {read, 1};
    const uint64_t end = read.offset + read.buffer.size();
    const auto within = [&](uint64_t from, uint64_t to) {
      return read.buffer.subspan(from - read.offset, to - from);
    };
    uint64_t at = read.offset;
    auto splice = std::ranges::upper_bound(splicing_.splices, at, {},
                                           [](const Splice& s) { return s.offset + s.size; });
    for (; splice != splicing_.splices.end() && splice->offset < end; ++splice) {
      const uint64_t from = std::max(at, splice->offset);
      std::ranges::fill(within(at, from), std::byte{0});
      at = std::min(end, splice->offset + splice->size);
      lanes_[splice->volume].waiting.push_back(
          {splice->position + (from - splice->offset), within(from, at), flight});
      ++flights_[flight].unsettled;
      ++waiting_;
    }
    std::ranges::fill(within(at, end), std::byte{0});
    settle(flight);
  }

  void settle(size_t flight) {
    if (--flights_[flight].unsettled == 0) whole_.push_back(flight);
  }

  void advance() {
    size_t open = 0;
    for (Lane& lane : lanes_) {
      if (lane.in_flight == 0 && lane.waiting.empty()) lane.queue.reset();
      open += lane.queue ? 1 : 0;
    }
    for (size_t volume = 0; volume < lanes_.size(); ++volume) {
      Lane& lane = lanes_[volume];
      if (lane.waiting.empty() || (!lane.queue && open++ >= kMostOpenLanes)) continue;
      if (!lane.queue) lane.queue = splicing_.volumes[volume]->open_queue();
      const size_t count = std::min(lane.waiting.size(), lane.queue->depth() - lane.in_flight);
      lane.queue->submit(std::span(lane.waiting).first(count));
      lane.waiting.erase(lane.waiting.begin(),
                         lane.waiting.begin() + static_cast<ptrdiff_t>(count));
      lane.in_flight += count;
      waiting_ -= count;
    }
  }

  const Splicing& splicing_;
  std::vector<Lane> lanes_;
  std::vector<Flight> flights_;
  std::vector<size_t> idle_;   // flights that can be used again
  std::vector<size_t> whole_;  // and those that `wait` has yet to return
  size_t waiting_ = 0;         // in all lanes
};

class SplicedSource final : public BlockSource {
 public:
  SplicedSource(std::string name, uint64_t size, Splicing splicing)
      : name_(std::move(name)), size_(size), splicing_(std::move(splicing)) {}

  const std::string& name() const override { return name_; }
  uint64_t size() const override { return size_; }
  std::string_view method() const override { return splicing_.volumes.front()->method(); }
  ReadCost cost() const override { return splicing_.volumes.front()->cost(); }
  std::unique_ptr<ReadQueue> open_queue() override {
    return std::make_unique<SplicedQueue>(splicing_);
  }

 private:
  std::string name_;
  uint64_t size_;
  Splicing splicing_;
};

}  // namespace

std::unique_ptr<BlockSource> open_spliced_source(
    std::string name, uint64_t size, std::span<const std::byte> head, std::vector<Splice> splices,
    const std::function<std::unique_ptr<BlockSource>(uint64_t volume)>& open_volume) {
  const auto require = [&](bool holds) {
    if (!holds) fail(ErrorKind::kDamaged, "{} is damaged: its list of splices is malformed", name);
  };
  Splicing splicing{{head.begin(), head.end()}, std::move(splices), {}};
  std::map<uint64_t, size_t> indices;
  uint64_t end = 0;
  for (Splice& splice : splicing.splices) {
    require(splice.offset >= end && splice.size > 0 && splice.size <= ~splice.offset &&
            (splice.offset | splice.size | splice.position) % kReadAlignment == 0);
    end = splice.offset + splice.size;
    const auto [index, added] = indices.emplace(splice.volume, indices.size());
    if (added) splicing.volumes.push_back(open_volume(splice.volume));
    splice.volume = index->second;
    const BlockSource& volume = *splicing.volumes[splice.volume];
    if (splice.position > volume.size() || splice.size > volume.size() - splice.position) {
      fail(ErrorKind::kDamaged, "{} is damaged: {} is truncated", name, volume.name());
    }
  }
  require(!splicing.splices.empty() && size <= end);
  return std::make_unique<SplicedSource>(std::move(name), size, std::move(splicing));
}

}  // namespace deepwood
