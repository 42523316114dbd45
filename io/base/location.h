#pragma once

#include <optional>
#include <string>
#include <string_view>

// A location is a path; an http://, https:// or s3:// URL (docs/remote.md); or REPO::name@version
// (docs/repository.md). A URL can hold a password or a signature, so a location reaches messages
// and logs only through `location_name`.
namespace deepwood {

// Whether it starts as a URL does, with any scheme.
bool is_remote(std::string_view location);

// A path as it is, and a URL without its user, password and query.
std::string location_name(std::string_view location);

struct RepositoryLocation {
  std::string repository;
  std::string model;  // "name" or "name@selector", unchecked
};

// Splits it at a "::" that no slash follows, unless it is a URL or a file of that very name exists.
std::optional<RepositoryLocation> in_repository(const std::string& location);

}  // namespace deepwood
