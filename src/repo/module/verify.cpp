#include <algorithm>
#include <set>

#include "src/repo/module/inventory.h"
#include "src/repo/module/operations.h"
#include "src/repo/module/store.h"

namespace deepwood::repo {
namespace {

// Damage, or a file that cannot be read, is noted, and the other checks go on.
void note_faults(Verified& verified, const std::function<void()>& check) {
  try {
    check();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kDamaged && error.kind() != ErrorKind::kIo) throw;
    verified.faults.emplace_back(error.what());
  }
}

void check_publication(const Store& store, const Selector& selector) {
  const std::optional<Published> wanted = store.expected(selector);
  if (!wanted) {
    fail(ErrorKind::kDamaged, "{}::{} stands for no version", store.path(), selector.text());
  }
  if (store.catalogue().get(key_of(kPendingKeys, selector.text()))) return;
  const std::optional<Published> found = find_published(store.path(), selector);
  if (!found || found->encode() != wanted->encode()) {
    fail(ErrorKind::kDamaged, "{} is {}; `deepwood repo gc` writes it again",
         published_path(store.path(), selector), found ? "not as the catalogue has it" : "missing");
  }
}

void check_catalogue(const Store& store, Verified& verified) {
  for (const Selector& selector : store.selectors()) {
    note_faults(verified, [&] { check_publication(store, selector); });
  }
  for (const Selector& selector : list_published(store.path())) {
    note_faults(verified, [&] { store.refuse_if_forgotten(selector); });
  }
  std::map<uint64_t, Pack> packs;
  store.catalogue().scan(kTreeKeys, [&](std::string_view, std::string_view value) {
    const auto tree = from_value<StoredTree>(value);
    if (!packs.contains(tree.pack)) packs[tree.pack] = store.pack(tree.pack);
    if (!tree.lies_in(packs[tree.pack])) {
      fail(ErrorKind::kDamaged, "{} is damaged: pack {} lacks a tree", store.path(), tree.pack);
    }
    ++verified.stored_trees;
  });
}

}  // namespace

Verified verify_repository(const Access& access) {
  const std::string& repository = access.repository;
  Budget budget(memory_of(access));
  Verified verified;
  try {
    check_catalogue(Store(access, RepositoryLock::Purpose::kRead, budget), verified);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kDamaged) throw;
    verified.faults.emplace_back(error.what());
  }

  // As any reader would, so that writers need not wait for it.
  std::vector<Selector> versions = list_published(repository);
  std::erase_if(versions, [](const Selector& selector) { return !selector.number(); });
  std::ranges::sort(versions, {}, [](const Selector& s) { return std::pair(s.name, s.number()); });
  const std::shared_ptr<RingPool> rings = make_ring_pool();
  for (const Selector& selector : versions) {
    const size_t earlier = verified.faults.size();
    note_faults(verified, [&] {
      auto [facts, source] = open_published(repository, selector, IoMode::kAuto, rings);
      const std::string name = source->name();
      if (Inventory(std::move(source), budget, access.poll).hash() != facts.hash) {
        fail(ErrorKind::kDamaged, "{} is damaged: its trees do not have its hash", name);
      }
    });
    const bool was_removed = ::access(published_path(repository, selector).c_str(), F_OK) != 0;
    if (was_removed) verified.faults.resize(earlier);
    verified.versions += was_removed ? 0 : 1;
  }
  std::set<std::string> seen;
  std::erase_if(verified.faults,
                [&](const std::string& fault) { return !seen.insert(fault).second; });
  return verified;
}

}  // namespace deepwood::repo
