#include "src/repo/repository.h"

#include <algorithm>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>

#include "io/atomic_file.h"
#include "io/base/error.h"
#include "io/base/host.h"
#include "io/base/module.h"
#include "io/open_source.h"
#include "io/read_range.h"
#include "layout/read/wood_file.h"
#include "src/api/pack.h"

namespace deepwood::repo {
namespace {

namespace fs = std::filesystem;

// On the disk that the repository is, or will be, on.
std::string scratch_path(const std::string& repository) {
  fs::path folder = fs::absolute(repository);
  for (std::error_code error; !fs::is_directory(folder, error) && folder.has_relative_path();) {
    folder = folder.parent_path();
  }
  return folder / ".deepwood-packed";
}

// The file is open, and never gets a name, so no failure can leave it behind.
std::unique_ptr<BlockSource> pack_unnamed(const Access& access, const std::string& model) {
  PackOptions options;
  options.memory = access.memory;
  Packer packer(scratch_path(access.repository), options);
  ImportOptions importing;
  importing.on_notice = access.on_notice;
  importing.on_progress = [&](double) { access.poll(); };
  packer.add_file(model, importing);
  std::unique_ptr<BlockSource> packed;
  try {
    packer.commit([&](const std::string& path) {
      packed = open_file_source(path, IoMode::kBuffered, make_ring_pool());
      fail(ErrorKind::kCancelled, "the file is not to be kept");
    });
  } catch (const Error&) {
    if (!packed) throw;
  }
  return packed;
}

void refuse_writing_into(const std::string& repository, const std::string& output) {
  std::error_code error;
  const fs::path inside = fs::relative(output, repository, error);
  if (inside.empty() || *inside.begin() == "..") return;
  fail(ErrorKind::kInvalidArgument, "{} is inside the repository; name another output", output);
}

}  // namespace

const Entry& writer() { return load_module<Entry>("repo", "changing or verifying a repository"); }

bool is_packed(const std::string& model) {
  if (is_remote(model) || in_repository(model)) return true;
  if (std::error_code error; !fs::is_regular_file(model, error)) return false;
  std::array<char, kMagic.size()> start{};
  std::ifstream(model, std::ios::binary).read(start.data(), start.size());
  return start == kMagic;
}

VersionFacts add_model(const Access& access, const Addition& addition, const std::string& model) {
  const Entry& entry = writer();
  return entry.add(access, addition,
                   is_packed(model) ? open_source(model, IoMode::kBuffered, make_ring_pool())
                                    : pack_unnamed(access, model));
}

void export_model(const Access& access, const Selector& version, const std::string& output,
                  std::optional<Layout> layout) {
  refuse_writing_into(access.repository, output);
  auto [facts, source] =
      open_published(access.repository, version, IoMode::kAuto, make_ring_pool());
  const std::string name = source->name();
  try {
    Budget budget(access.memory != 0 ? access.memory : default_memory_budget());
    const WoodFile file(std::move(source), budget);
    if (facts.is_verbatim == 0 || layout) {
      PackOptions options;
      options.memory = access.memory;
      options.block_size = file.totals().block_size;
      options.compress = file.totals().compressed != 0;
      options.layout = layout;
      return Packer(output, options).commit_copy(file, access.poll);
    }
    file.check_id([&](double) { access.poll(); });
    AtomicFile copy(output);
    read_range(file.source(), 0, facts.size, [&](Bytes bytes) {
      access.poll();
      copy.append(bytes);
    });
    copy.commit();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kDamaged) throw;
    fail(ErrorKind::kDamaged, "{} is damaged: {}", name, error.what());
  }
}

std::vector<Listed> list_versions(const std::string& repository, const std::string& name) {
  const Selector only = name.empty() ? Selector{} : parse_selector(name);
  std::map<std::pair<std::string, uint64_t>, Listed> versions;
  for (const Selector& selector : list_published(repository)) {
    if (!name.empty() && selector.name != only.name) continue;
    const std::optional<Published> published = find_published(repository, selector);
    if (!published) continue;  // removed just now
    Listed& listed = versions[{selector.name, published->facts.number}];
    listed.name = selector.name;
    listed.facts = published->facts;
    if (!selector.number() && selector.which != kLatest) listed.tags.push_back(selector.which);
  }
  if (!name.empty() && versions.empty()) fail_absent(repository, only);
  const bool wants_one = name.find('@') != name.npos;
  const uint64_t wanted = wants_one ? read_published(repository, only).facts.number : 0;
  std::vector<Listed> result;
  for (auto& [key, listed] : versions) {
    std::ranges::sort(listed.tags);
    if (!wants_one || key.second == wanted) result.push_back(std::move(listed));
  }
  return result;
}

std::string utc_time(int64_t unix_time) {
  const time_t seconds = unix_time;
  tm parts{};
  gmtime_r(&seconds, &parts);
  std::array<char, 40> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%FT%TZ", &parts)};
}

std::string to_json(const std::vector<Listed>& versions) {
  auto list = nlohmann::ordered_json::array();
  for (const auto& [name, facts, tags] : versions) {
    nlohmann::ordered_json& json = list.emplace_back();
    json["name"] = name;
    json["version"] = facts.number;
    json["tags"] = tags;
    json["created"] = utc_time(facts.created);
    json["hash"] = to_hex(facts.hash);
    json["trees"] = facts.trees;
    json["new_trees"] = facts.new_trees;
    json["bytes"] = facts.size;
    json["added_bytes"] = facts.added_bytes;
  }
  return list.dump(2);
}

}  // namespace deepwood::repo
