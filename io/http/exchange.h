#pragma once

#include <chrono>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "io/http/address.h"

namespace deepwood::http {

using Clock = std::chrono::steady_clock;

// What names one version of an object. A server may leave out all but the size.
struct Version {
  uint64_t size = 0;
  std::string stamp;  // the ETag, or else Last-Modified

  bool operator==(const Version&) const = default;
};

struct Reply {
  int status = 0;       // 0 if the headers never came
  std::string failure;  // why the transfer ended early; fit for a message
  bool failure_is_final = false;
  std::exception_ptr thrown;  // on the way, for the thread that waits

  std::optional<uint64_t> first;  // where the body lies in the object, if the range is well formed
  size_t received = 0;            // bytes that were put in the buffer
  Version version;
  double latency = 0;  // seconds from the request to its first byte

  std::string redirected_to;
  std::chrono::seconds retry_after{0};
  std::string version_id;  // these three are S3's
  std::string region;
  std::string error_code;  // letters only
};

// One attempt at one range.
struct Exchange {
  std::shared_ptr<const Address> address;
  std::optional<uint64_t> offset;  // without one, the object's last bytes
  std::span<std::byte> buffer;     // only the body of a 206 is written to it
  Reply reply;
};

}  // namespace deepwood::http
