#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "io/base/fork.h"
#include "io/http/exchange.h"

namespace deepwood::http {

// One version of an object on a server: what it is, and where to ask for it. Thread-safe.
class RemoteObject {
 public:
  // Reads the first block and the last `tail_size` bytes, in one round.
  RemoteObject(const std::string& location, const Environment& environment, size_t tail_size);

  const std::string& name() const { return given_->name; }
  bool is_s3() const { return given_->is_s3(); }
  const Settings& settings() const { return settings_; }
  uint64_t size() const { return version_.size; }
  // A hash of the version and the first block, which tells apart even those that share an ETag.
  std::string fingerprint() const;
  // Seconds to the first byte, smoothed over recent requests.
  double latency() const { return latency_.load(std::memory_order_relaxed); }

  // Fills `buffer` if it lies within what was read on opening.
  bool copy_kept(uint64_t offset, std::span<std::byte> buffer) const;

  std::shared_ptr<const Address> address() const;

  enum class Verdict : uint8_t {
    kAccepted,  // the bytes received are this version's
    kMoved,     // ask again, at `address()`
    kFailed,
  };
  // Throws kIo if the version is no longer to be had.
  Verdict judge(const Exchange& exchange);

 private:
  void read_ends(const std::string& location, const Environment& environment);
  void pin(const Reply& reply);

  Settings settings_;
  std::shared_ptr<const Address> given_;
  std::shared_ptr<const Address> by_version_id_;  // in a bucket that keeps versions
  Version version_;
  std::vector<std::byte> head_;
  std::vector<std::byte> tail_;
  std::atomic<double> latency_{0};

  mutable ForkSafeMutex mutex_;
  std::shared_ptr<const Address> current_;
};

}  // namespace deepwood::http
