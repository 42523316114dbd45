#include <algorithm>
#include <charconv>
#include <filesystem>

#include "io/read_range.h"
#include "src/repo/module/operations.h"
#include "src/repo/module/store.h"
#include "src/repo/module/volume_writer.h"

namespace deepwood::repo {
namespace {

// A large volume is not copied for less garbage than this share of it.
constexpr uint64_t kLargeVolumeSlack = 32;

using Packs = std::map<uint64_t, Pack>;

// Cuts each pack down to the pages that versions use, and forgets the trees that this leaves out.
Packs drop_unused(Store& store, Collected& collected) {
  std::map<uint64_t, std::vector<Pages>> used;
  store.catalogue().scan(kVersionKeys, [&](std::string_view, std::string_view value) {
    for (const Loan& loan : from_value<Version>(value).items) used[loan.pack].push_back(loan.pages);
  });
  Batch batch;
  Packs packs;
  for (auto& [number, pages] : used) {
    const Pack pack = store.pack(number);
    // A later version needs these two to borrow from the pack.
    for (const Section& section : {pack.head.schema, pack.head.dictionary}) {
      pages.push_back(Pages::holding(section.offset, section.size));
    }
    Pack& kept = packs[number] = {pack.head, {}};
    for (const Pages& run : merged(std::move(pages))) select(pack.items, run, kept.items);
    if (kept.items != pack.items) batch.emplace_back(pack_key(number), to_value(kept));
  }
  store.catalogue().scan(kPackKeys, [&](std::string_view number, std::string_view) {
    if (packs.contains(std::stoull(std::string(number)))) return;
    batch.emplace_back(key_of(kPackKeys, number), std::nullopt);
  });

  Reservation memory;
  store.catalogue().scan(kTreeKeys, [&](std::string_view key, std::string_view value) {
    const auto tree = from_value<StoredTree>(value);
    const auto pack = packs.find(tree.pack);
    if (pack != packs.end() && tree.lies_in(pack->second)) return;
    constexpr size_t kPerKey = 192;
    store.budget().grow(memory, ++collected.freed_trees * kPerKey, "the list of unused trees");
    batch.emplace_back(key_of(kTreeKeys, key), std::nullopt);
  });
  store.catalogue().write(batch);
  return packs;
}

// The size of each.
std::map<uint64_t, uint64_t> list_volumes(const Store& store) {
  std::map<uint64_t, uint64_t> volumes;
  for (const auto& entry : std::filesystem::directory_iterator(volumes_folder(store.path()))) {
    const std::string name = entry.path().filename();
    uint64_t number = 0;
    std::from_chars(name.data(), name.data() + name.size(), number);
    if (name == std::to_string(number)) volumes[number] = entry.file_size();
  }
  return volumes;
}

void delete_file(const std::string& path) {
  if (unlink(path.c_str()) != 0) fail_system(path, "remove", errno);
}

// Packs may have pages in common.
class Usage {
 public:
  explicit Usage(const Packs& packs) {
    for (const auto& [number, pack] : packs) {
      for (const Splice& splice : pack.items) {
        runs_[splice.volume].push_back(Pages::holding(splice.position, splice.size));
      }
    }
    for (auto& [volume, runs] : runs_) runs = merged(std::move(runs));
  }

  const std::vector<Pages>& runs(uint64_t volume) { return runs_[volume]; }
  uint64_t bytes(uint64_t volume) { return total_size(runs_[volume]); }

 private:
  std::map<uint64_t, std::vector<Pages>> runs_;
};

// Moves what is used of a volume to the one being filled. No version's bytes change.
void evacuate(Store& store, uint64_t from, std::span<const Pages> used, Packs& packs) {
  const Reservation staging = store.budget().reserve(kRangeStaging, "copying a volume");
  const auto source = store.open_file(volume_path(store.path(), from));
  Counters counters = store.counters();
  VolumeWriter volume(store.path(), counters.volume, total_size(used));
  counters.volume = volume.volume();
  std::vector<Splice> moves;
  for (const Pages& run : used) {
    moves.push_back(volume.append(*source, run.offset(), run.size(), store.access().poll));
  }
  volume.keep();

  Batch batch = {{std::string(kCountersKey), to_value(counters)}};
  for (auto& [number, pack] : packs) {
    if (std::ranges::count(pack.items, from, &Splice::volume) == 0) continue;
    for (Splice& splice : pack.items) {
      if (splice.volume != from) continue;
      std::vector<Splice> moved;
      select(moves, Pages::holding(splice.position, splice.size), moved);
      splice = {splice.offset, splice.size, volume.volume(), moved.front().position};
    }
    batch.emplace_back(pack_key(number), to_value(pack));
  }
  store.commit(std::move(batch), store.selectors());
}

// What AtomicFile leaves when it is killed on a file system that has no nameless files, or just as
// it replaces a file. Those in the root stay, since `add` packs there without the lock.
void delete_leftovers(const Store& store) {
  for (const auto& entry : std::filesystem::directory_iterator(models_folder(store.path()))) {
    if (entry.path().filename().string().starts_with(".deepwood-")) delete_file(entry.path());
  }
}

}  // namespace

Collected collect_garbage(const Access& access) {
  Budget budget(memory_of(access));
  Store store(access, RepositoryLock::Purpose::kWrite, budget);
  Collected collected;
  Packs packs = drop_unused(store, collected);
  Usage used(packs);
  const std::map<uint64_t, uint64_t> volumes = list_volumes(store);
  std::vector<uint64_t> doomed;
  for (const auto& [volume, size] : volumes) {
    collected.freed_bytes += size;
    const uint64_t slack = size > kFullVolume ? size / kLargeVolumeSlack : 0;
    if (size == 0 || used.bytes(volume) + slack < size) doomed.push_back(volume);
  }

  // No number is ever given to a second volume, since a reader may still ask for the first.
  Counters counters = store.counters();
  if (!doomed.empty() && doomed.back() >= counters.volume) counters.volume = doomed.back() + 1;
  store.commit({{std::string(kCountersKey), to_value(counters)}}, store.selectors());
  // The emptiest first, which makes room on a full disk for copying the others.
  std::ranges::stable_sort(doomed, {}, [&](uint64_t volume) { return used.bytes(volume); });
  for (const uint64_t volume : doomed) {
    if (used.bytes(volume) > 0) evacuate(store, volume, used.runs(volume), packs);
    delete_file(volume_path(store.path(), volume));
  }
  delete_leftovers(store);
  store.catalogue().compact();

  for (const auto& [volume, size] : list_volumes(store)) collected.kept_bytes += size;
  collected.freed_bytes -= std::min(collected.freed_bytes, collected.kept_bytes);
  return collected;
}

}  // namespace deepwood::repo
