#pragma once

#include <memory>
#include <string>

#include "io/base/location.h"
#include "io/block_source.h"
#include "io/file_source.h"

namespace deepwood {

// `mode` and `rings` apply to paths and repositories. A URL loads the http module, and costs one
// round of requests.
std::unique_ptr<BlockSource> open_source(const std::string& location, IoMode mode,
                                         std::shared_ptr<RingPool> rings);

// Opaque text that changes when the location comes to hold something else. It costs one `stat`, or
// one small read or request, and throws kIo if nothing can be read there. Take it before opening,
// so that a change between the two shows next time.
std::string location_version(const std::string& location);

// For a model in a repository, the location of the version that it stands for now, which no later
// change of tags affects. Any other location is returned as it is.
std::string pinned_location(const std::string& location);

}  // namespace deepwood
