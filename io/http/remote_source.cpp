#include <algorithm>
#include <cmath>
#include <deque>
#include <optional>
#include <vector>

#include "io/base/environment.h"
#include "io/base/error.h"
#include "io/base/module.h"
#include "io/http/channel.h"
#include "io/http/disk_cache.h"
#include "io/http/entry.h"
#include "io/http/failures.h"
#include "io/http/remote_object.h"

namespace deepwood::http {
namespace {

// A .wood file ends with what opening it needs.
constexpr size_t kTailSize = size_t{64} << 10;
// Typical of an object store, seen from a small host in its region.
constexpr double kTypicalLatency = 20e-3;
constexpr double kTypicalBandwidth = 200e6;
// What one more request costs both ends, however near the server is.
constexpr double kRequestWork = 50e-6;

// A TLS connection takes milliseconds of CPU to open. Opening k of them for n requests takes
// k * set-up + n / k * latency, so the best k grows as the root of the latency.
size_t connections_for(double latency, const Settings& settings) {
  constexpr size_t kLeast = 8;
  const double share = std::sqrt(std::max(latency, 0.0) / kTypicalLatency);
  const auto wanted = static_cast<size_t>(share * static_cast<double>(settings.connections));
  return std::min(std::max(wanted, kLeast), settings.connections);
}

class RemoteQueue final : public ReadQueue {
 public:
  RemoteQueue(RemoteObject& object, DiskCache* cache)
      : object_(object),
        cache_(cache),
        channel_(connections_for(object.latency(), object.settings()), object.settings().timeout) {}

  size_t depth() const override { return kMaxQueueDepth; }

  void submit(std::span<const Read> reads) override {
    for (const Read& read : reads) {
      const uint64_t left = object_.size() - std::min(object_.size(), read.offset);
      if (left + kReadAlignment <= read.buffer.size()) {
        fail(ErrorKind::kDamaged, "{} ends before byte {}", object_.name(), read.offset);
      }
      const auto whole = read.buffer.first(std::min<uint64_t>(read.buffer.size(), left));
      std::span<std::byte> missing;
      if (!whole.empty() && !object_.copy_kept(read.offset, whole)) {
        missing = cache_ != nullptr ? cache_->read(read.offset, whole) : whole;
      }
      if (missing.empty()) {
        ready_.push_back(read.tag);
        continue;
      }
      Range& range = take_range();
      range.tag = read.tag;
      range.whole = range.buffer = missing;
      range.offset = range.start = read.offset + (missing.data() - whole.data());
      range.failures = range.moves = 0;
      ask(range, {});
    }
  }

  uint64_t wait() override {
    if (!ready_.empty()) {
      const uint64_t tag = ready_.front();
      ready_.pop_front();
      return tag;
    }
    for (;;) {
      auto& range = static_cast<Range&>(channel_.next());
      if (!advance(range)) continue;
      if (cache_ != nullptr) cache_->write(range.start, range.whole);
      spare_.push_back(&range);
      return range.tag;
    }
  }

 private:
  // The exchange is for what is still missing of `whole`.
  struct Range : Exchange {
    uint64_t tag = 0;
    uint64_t start = 0;
    std::span<std::byte> whole;
    size_t failures = 0;
    size_t moves = 0;
  };

  Range& take_range() {
    if (spare_.empty()) return ranges_.emplace_back();
    Range& range = *spare_.back();
    spare_.pop_back();
    return range;
  }

  void ask(Range& range, Clock::duration delay) {
    range.address = object_.address();
    channel_.start(range, delay);
  }

  // Says whether the range is whole, and asks for the rest if not.
  bool advance(Range& range) {
    using enum RemoteObject::Verdict;
    const RemoteObject::Verdict verdict = object_.judge(range);
    const size_t received = verdict == kAccepted ? range.reply.received : 0;
    if (received == range.buffer.size()) return true;
    Clock::duration delay{};
    // A break after a page or more has come is no failure, so a long read outlasts many.
    if (received < kReadAlignment && (verdict != kMoved || ++range.moves > kMostMoves)) {
      delay = back_off(range, range.failures, object_.settings());
    }
    range.buffer = range.buffer.subspan(received);
    range.offset = range.start + (range.whole.size() - range.buffer.size());
    ask(range, delay);
    return false;
  }

  static constexpr size_t kMostMoves = 3;

  RemoteObject& object_;
  DiskCache* cache_;
  std::deque<uint64_t> ready_;
  std::deque<Range> ranges_;
  std::vector<Range*> spare_;
  Channel channel_;  // last, so that its exchanges end before they are freed
};

class RemoteSource final : public BlockSource {
 public:
  explicit RemoteSource(const std::string& location)
      : object_(location, environment_value, kTailSize), method_(object_.is_s3() ? "s3" : "http") {
    const Settings& settings = object_.settings();
    if (settings.cache_folder.empty()) return;
    cache_.emplace(settings.cache_folder, settings.cache_size, object_.fingerprint(), size());
    method_ += "+cache";
  }

  const std::string& name() const override { return object_.name(); }
  std::string_view method() const override { return method_; }
  uint64_t size() const override { return object_.size(); }

  // With a cache the cost is fixed, so that the same rows make the same reads in every process.
  ReadCost cost() const override {
    const double latency = cache_ ? kTypicalLatency : object_.latency();
    const auto connections = static_cast<double>(connections_for(latency, object_.settings()));
    return {latency, kRequestWork + latency / connections, kTypicalBandwidth};
  }

  std::unique_ptr<ReadQueue> open_queue() override {
    return std::make_unique<RemoteQueue>(object_, cache_ ? &*cache_ : nullptr);
  }

  void forget() override {
    if (cache_) cache_->clear();
  }

 private:
  RemoteObject object_;
  std::string method_;
  std::optional<DiskCache> cache_;
};

constexpr Entry kEntry = {
    .open = [](const std::string& location) -> std::unique_ptr<BlockSource> {
      return std::make_unique<RemoteSource>(location);
    },
    .version =
        [](const std::string& location) {
          return RemoteObject(location, environment_value, 0).fingerprint();
        },
};

}  // namespace
}  // namespace deepwood::http

DEEPWOOD_MODULE(deepwood::http::kEntry);
