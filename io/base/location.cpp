#include "io/base/location.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

namespace deepwood {
namespace {

constexpr std::string_view kAfterScheme = "://";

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

std::optional<RepositoryLocation> in_repository(const std::string& location) {
  const size_t mark = location.rfind("::");
  if (mark == location.npos || mark == 0 || location.find('/', mark) != location.npos ||
      is_remote(location) || access(location.c_str(), F_OK) == 0) {
    return std::nullopt;
  }
  return RepositoryLocation{location.substr(0, mark), location.substr(mark + 2)};
}

}  // namespace deepwood
