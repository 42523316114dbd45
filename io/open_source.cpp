#include "io/open_source.h"

#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "io/base/descriptor.h"
#include "io/base/error.h"
#include "io/base/module.h"
#include "io/http/entry.h"

namespace deepwood {
namespace {

constexpr std::string_view kAfterScheme = "://";

const http::Entry& http_module(std::string_view location) {
  return load_module<http::Entry>("http", fmt::format("reading {}", location_name(location)));
}

bool has_sound_port(std::string_view host) {
  const size_t colon = host.find(':', host.starts_with('[') ? host.find(']') : 0);
  return colon == host.npos || host.find_first_not_of("0123456789", colon + 1) == host.npos;
}

}  // namespace

bool is_remote(std::string_view location) {
  const size_t end = location.find(kAfterScheme);
  return end != location.npos && end > 0 &&
         std::ranges::all_of(location.substr(0, end), [](char c) {
           return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
         });
}

std::string location_name(std::string_view location) {
  if (!is_remote(location)) return std::string(location);
  const std::string_view scheme =
      location.substr(0, location.find(kAfterScheme) + kAfterScheme.size());
  std::string_view rest = location.substr(scheme.size());
  rest = rest.substr(0, rest.find_first_of(scheme == "s3://" ? "?" : "?#"));
  std::string_view host = rest.substr(0, rest.find('/'));
  const std::string_view path = rest.substr(host.size());
  host.remove_prefix(host.rfind('@') + 1);
  // A password with a bare slash in it looks like a port, and runs on into the path.
  if (!has_sound_port(host)) return fmt::format("{}...", scheme);
  return fmt::format("{}{}{}", scheme, host, path);
}

std::unique_ptr<BlockSource> open_source(const std::string& location, IoMode mode,
                                         std::shared_ptr<RingPool> rings) {
  if (is_remote(location)) return http_module(location).open(location);
  return open_file_source(location, mode, std::move(rings));
}

std::string location_version(const std::string& location) {
  if (is_remote(location)) return http_module(location).version(location);
  struct stat status {};
  if (stat(location.c_str(), &status) != 0) fail_system(location, "open", errno);
  // Unlike the time of modification, that of the last change cannot be set back.
  return fmt::format("{}:{}:{}:{}.{}", status.st_dev, status.st_ino, status.st_size,
                     status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

}  // namespace deepwood
