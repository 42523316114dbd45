#include "io/http/remote_object.h"

#include <xxhash.h>

#include <algorithm>
#include <mutex>
#include <utility>

#include "io/base/error.h"
#include "io/block_source.h"
#include "io/http/channel.h"
#include "io/http/failures.h"

namespace deepwood::http {
namespace {

bool is_refusal(int status) {
  return status >= 400 && status < 500 && status != 408 && status != 429;
}

std::shared_ptr<const Address> moved_to(Address address, const std::string& url) {
  address.url = url;
  return std::make_shared<Address>(std::move(address));
}

// No range of nothing can be satisfied.
bool is_empty_object(const Reply& reply) {
  return reply.status == 416 ||
         (reply.status == 200 && reply.failure.empty() && reply.version.size == 0);
}

bool is_whole(const Exchange& exchange) {
  const Reply& reply = exchange.reply;
  return holds_range(exchange) &&
         reply.received == std::min<uint64_t>(exchange.buffer.size(), reply.version.size);
}

}  // namespace

RemoteObject::RemoteObject(const std::string& location, const Environment& environment,
                           size_t tail_size)
    : settings_(read_settings(environment)),
      given_(std::make_shared<Address>(resolve(location, environment))),
      head_(kReadAlignment),
      tail_(tail_size) {
  read_ends(location, environment);
}

// The tail saves a round if it comes, but gets one attempt, since some servers have no such range.
void RemoteObject::read_ends(const std::string& location, const Environment& environment) {
  Exchange head{given_, 0, head_, {}};
  Exchange tail{given_, std::nullopt, tail_, {}};
  Channel channel(settings_.connections, settings_.timeout);
  size_t running = 0;
  const auto start_both = [&] {
    for (Exchange* exchange : {&head, &tail}) {
      exchange->address = given_;
      if (exchange->buffer.empty()) continue;
      channel.start(*exchange);
      ++running;
    }
  };
  start_both();
  bool changed_region = false;
  for (size_t failures = 0;;) {
    for (; running > 0; --running) channel.next();
    const Reply& reply = head.reply;
    if (is_whole(head) || is_empty_object(reply)) break;
    if (is_s3() && is_region(reply.region) && reply.region != given_->region &&
        !std::exchange(changed_region, true)) {
      given_ = std::make_shared<Address>(resolve(location, environment, reply.region));
      start_both();
    } else {
      channel.start(head, back_off(head, failures, settings_));
      ++running;
    }
  }
  pin(head.reply);
  head_.resize(head.reply.received);
  const bool has_tail = is_whole(tail) && tail.reply.version == version_ &&
                        *tail.reply.first + tail.reply.received == version_.size;
  tail_.resize(has_tail ? tail.reply.received : 0);
  tail_.shrink_to_fit();
}

void RemoteObject::pin(const Reply& reply) {
  if (reply.status == 206) version_ = reply.version;
  latency_ = reply.latency;
  current_ = reply.redirected_to.empty() ? given_ : moved_to(*given_, reply.redirected_to);
  if (is_s3() && !reply.version_id.empty() && reply.version_id != "null") {
    by_version_id_ = std::make_shared<Address>(with_version_id(*given_, reply.version_id));
  }
}

std::string RemoteObject::fingerprint() const {
  const uint64_t seed = XXH3_64bits_withSeed(version_.stamp.data(), version_.stamp.size(), size());
  const XXH128_hash_t hash = XXH3_128bits_withSeed(head_.data(), head_.size(), seed);
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

bool RemoteObject::copy_kept(uint64_t offset, std::span<std::byte> buffer) const {
  const uint64_t tail_start = size() - tail_.size();
  if (offset + buffer.size() <= head_.size()) {
    std::copy_n(head_.data() + offset, buffer.size(), buffer.data());
  } else if (offset >= tail_start && offset + buffer.size() <= size()) {
    std::copy_n(tail_.data() + (offset - tail_start), buffer.size(), buffer.data());
  } else {
    return false;
  }
  return true;
}

std::shared_ptr<const Address> RemoteObject::address() const {
  const std::lock_guard lock(mutex_);
  return current_;
}

// Each reply is compared with the version, since not every server honours If-Match.
RemoteObject::Verdict RemoteObject::judge(const Exchange& exchange) {
  const Reply& reply = exchange.reply;
  const std::lock_guard lock(mutex_);
  if (holds_range(exchange) && reply.version == version_) {
    // One slow reply must not make every later read long.
    const double known = latency();
    latency_ = known + (std::clamp(reply.latency, 0.0, 4 * known + 1e-4) - known) / 8;
    if (!reply.redirected_to.empty()) current_ = moved_to(*given_, reply.redirected_to);
    return Verdict::kAccepted;
  }
  const bool is_replaced = holds_range(exchange) || reply.status == 416;
  if (!is_replaced && !is_refusal(reply.status)) return Verdict::kFailed;

  const bool asked_by_id = exchange.address == by_version_id_;
  // The target of a redirect may be a signed URL, which expires.
  if (!is_replaced && !asked_by_id && exchange.address != given_) {
    current_ = given_;
    return Verdict::kMoved;
  }
  if (!is_replaced && reply.status != 404 && !(asked_by_id && reply.error_code == "AccessDenied")) {
    return Verdict::kFailed;
  }
  // Asking by id needs a permission of its own, so it waits until there is no other way.
  if (by_version_id_ && !asked_by_id) {
    current_ = by_version_id_;
    return Verdict::kMoved;
  }
  fail(ErrorKind::kIo, "{} has been {} since it was opened; open it again", name(),
       is_replaced ? "replaced" : "replaced or deleted");
}

}  // namespace deepwood::http
