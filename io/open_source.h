#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "io/block_source.h"
#include "io/file_source.h"

// A location is a path, or an http://, https:// or s3:// URL; see docs/remote.md. A URL can hold a
// password or a signature, so a location reaches messages and logs only through `location_name`.
namespace deepwood {

// Whether it starts as a URL does, with any scheme.
bool is_remote(std::string_view location);

// A path as it is, and a URL without its user, password and query.
std::string location_name(std::string_view location);

// `mode` and `rings` apply to paths. A URL loads the http module, and costs one round of requests.
std::unique_ptr<BlockSource> open_source(const std::string& location, IoMode mode,
                                         std::shared_ptr<RingPool> rings);

// Opaque text that changes when the location comes to hold something else. It costs one `stat`, or
// one small request, and throws kIo if nothing can be read there. Take it before opening, so that a
// change between the two shows next time.
std::string location_version(const std::string& location);

}  // namespace deepwood
