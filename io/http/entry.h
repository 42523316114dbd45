#pragma once

#include <memory>
#include <string>

#include "io/block_source.h"

namespace deepwood::http {

// What the module exports: the remote halves of `open_source` and `location_version`.
struct Entry {
  std::unique_ptr<BlockSource> (*open)(const std::string& location);
  std::string (*version)(const std::string& location);
};

}  // namespace deepwood::http
