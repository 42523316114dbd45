#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

// From a location and the environment to what requests need. Nothing here touches the network.
namespace deepwood::http {

// The value of a variable, or nothing if it is unset.
using Environment = std::function<std::string(const char* variable)>;

struct Settings {
  size_t connections = 64;                  // to one server
  std::chrono::milliseconds timeout{5000};  // without progress
  size_t attempts = 5;
  std::string cache_folder;  // empty for no cache
  uint64_t cache_size = uint64_t{4} << 30;
};

struct Credentials {
  std::string key_id;  // empty for requests that are not signed
  std::string secret;
  std::string token;
};

// Only `name` and `region` may appear in a message.
struct Address {
  std::string name;
  std::string url;
  std::string ca_bundle;  // empty for the system's
  std::string region;     // empty unless it is in S3
  Credentials credentials;

  bool is_s3() const { return !region.empty(); }
};

// Both throw kInvalidArgument. `region` overrides the environment's.
Settings read_settings(const Environment& environment);
Address resolve(std::string_view location, const Environment& environment,
                std::string_view region = {});

bool is_region(std::string_view text);
// The host and port of a well-formed URL.
std::string server_of(const std::string& url);
Address with_version_id(Address address, std::string_view id);

}  // namespace deepwood::http
