#pragma once

#include <string>
#include <string_view>

// A location is a path, or an http://, https:// or s3:// URL; see docs/remote.md. A URL can hold a
// password or a signature, so a location reaches messages and logs only through `location_name`.
namespace deepwood {

// Whether it starts as a URL does, with any scheme.
bool is_remote(std::string_view location);

// A path as it is, and a URL without its user, password and query.
std::string location_name(std::string_view location);

}  // namespace deepwood
