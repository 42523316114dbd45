#include "io/open_source.h"

#include <sys/stat.h>

#include <cerrno>
#include <utility>

#include "io/base/descriptor.h"
#include "io/base/error.h"
#include "io/base/module.h"
#include "io/http/entry.h"
#include "io/published.h"

namespace deepwood {
namespace {

const http::Entry& http_module(std::string_view location) {
  return load_module<http::Entry>("http", fmt::format("reading {}", location_name(location)));
}

}  // namespace

std::unique_ptr<BlockSource> open_source(const std::string& location, IoMode mode,
                                         std::shared_ptr<RingPool> rings) {
  if (is_remote(location)) return http_module(location).open(location);
  if (const auto in = in_repository(location)) {
    return open_published(in->repository, parse_selector(in->model), mode, rings).source;
  }
  return open_file_source(location, mode, std::move(rings));
}

std::string location_version(const std::string& location) {
  if (is_remote(location)) return http_module(location).version(location);
  if (const auto in = in_repository(location)) {
    const VersionFacts facts = read_published(in->repository, parse_selector(in->model)).facts;
    return fmt::format("{}:{}", facts.number, to_hex(facts.hash));
  }
  struct stat status {};
  if (stat(location.c_str(), &status) != 0) fail_system(location, "open", errno);
  // Unlike the time of modification, that of the last change cannot be set back.
  return fmt::format("{}:{}:{}:{}.{}", status.st_dev, status.st_ino, status.st_size,
                     status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

std::string pinned_location(const std::string& location) {
  const auto in = in_repository(location);
  if (!in) return location;
  const Selector selector = parse_selector(in->model);
  return location_of(in->repository, selector.name,
                     read_published(in->repository, selector).facts.number);
}

}  // namespace deepwood
