#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/file_source.h"
#include "io/spliced_source.h"

// What a model repository shows to readers, who take no lock and need no module: a small file for
// each version and tag, which splices a .wood file together from the volumes. docs/repository.md
// has the format, and src/repo the writers.
namespace deepwood {

inline constexpr uint32_t kRepositoryFormat = 1;
inline constexpr std::string_view kLatest = "latest";

using Digest = std::array<uint8_t, 32>;
std::string to_hex(const Digest& digest);

// One of a model's versions, by its number, a tag or kLatest.
struct Selector {
  std::string name;
  std::string which{kLatest};

  std::optional<uint64_t> number() const;
  std::string text() const { return name + "@" + which; }
};

// From "name" or "name@which", if that is well formed, and so safe as a file's name.
std::optional<Selector> to_selector(std::string_view text);
// Throws kInvalidArgument instead.
Selector parse_selector(std::string_view text);
std::string location_of(const std::string& repository, const std::string& name, uint64_t number);

struct VersionFacts {
  uint64_t number = 0;
  int64_t created = 0;       // in Unix time
  Digest hash = {};          // the root of its Merkle tree
  uint64_t size = 0;         // of the .wood file
  uint64_t added_bytes = 0;  // to the volumes, when it was added
  uint32_t trees = 0;
  uint32_t new_trees = 0;
  uint64_t is_verbatim = 0;                // the very file that was added
  std::array<std::byte, 384> header = {};  // of the .wood file
};
static_assert(sizeof(VersionFacts) == 464);

struct Published {
  VersionFacts facts;
  std::vector<Splice> splices;

  std::vector<std::byte> encode() const;
};

std::string format_path(const std::string& repository);
std::string models_folder(const std::string& repository);
std::string volumes_folder(const std::string& repository);
std::string volume_path(const std::string& repository, uint64_t volume);
std::string published_path(const std::string& repository, const Selector& selector);

// What `format_path` holds.
std::string format_line();
bool is_repository(const std::string& folder);
// Throws unless it is a repository of a format that this release reads.
void require_repository(const std::string& folder);

// Every version and tag, and each model's kLatest, in no order.
std::vector<Selector> list_published(const std::string& repository);
// Empty if there is no such version or tag.
std::optional<Published> find_published(const std::string& repository, const Selector& selector);
// Throws kIo instead.
Published read_published(const std::string& repository, const Selector& selector);
[[noreturn]] void fail_absent(const std::string& repository, const Selector& selector);

struct OpenVersion {
  VersionFacts facts;
  std::unique_ptr<BlockSource> source;  // it outlives any removal and garbage collection
};
OpenVersion open_published(const std::string& repository, const Selector& selector, IoMode mode,
                           const std::shared_ptr<RingPool>& rings);

}  // namespace deepwood
