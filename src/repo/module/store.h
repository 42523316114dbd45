#pragma once

#include <map>
#include <optional>

#include "io/base/descriptor.h"
#include "src/repo/entry.h"
#include "src/repo/module/catalogue.h"
#include "src/repo/module/records.h"

namespace deepwood::repo {

// Keeps other writers out of a repository. The kernel lets go of it when the process dies.
class RepositoryLock {
 public:
  enum class Purpose : uint8_t { kRead, kWrite, kCreate };

  // Throws kIo once it has waited for as long as `access` allows.
  RepositoryLock(const Access& access, Purpose purpose);
  RepositoryLock(const RepositoryLock&) = delete;
  RepositoryLock& operator=(const RepositoryLock&) = delete;
  ~RepositoryLock();

 private:
  Descriptor file_;
};

// A repository that is locked, with its catalogue open. The catalogue is the truth, and what is
// published follows it: a writer first finishes whatever the last one left unpublished.
class Store {
 public:
  // Both must outlive the store. A writer is refused if the catalogue has lost what readers see.
  Store(const Access& access, RepositoryLock::Purpose purpose, Budget& budget);

  const Access& access() const { return access_; }
  const std::string& path() const { return access_.repository; }
  Budget& budget() const { return budget_; }
  Catalogue& catalogue() { return catalogue_; }
  const Catalogue& catalogue() const { return catalogue_; }

  template <class Record>
  std::optional<Record> find(std::string_view key) const {
    const std::optional<std::string> value = catalogue_.get(key);
    return value ? std::optional(from_value<Record>(*value)) : std::nullopt;
  }
  Counters counters() const;
  Pack pack(uint64_t number) const;
  std::optional<Version> find_version(const Selector& selector) const;
  // The versions and tags whose text starts with `prefix`.
  std::vector<Selector> selectors(std::string_view prefix = {}) const;

  // Where the loans lie now.
  std::vector<Splice> locate(std::span<const Loan> loans) const;
  // What readers should find.
  std::optional<Published> expected(const Selector& selector) const;
  // Throws kDamaged if readers see a version that the catalogue has lost.
  void refuse_if_forgotten(const Selector& selector) const;
  std::unique_ptr<BlockSource> open(const std::string& name, uint64_t size,
                                    std::span<const std::byte> head,
                                    std::vector<Splice> splices) const;
  // At its own offsets.
  std::unique_ptr<BlockSource> open_pack(uint64_t number) const;
  std::unique_ptr<BlockSource> open_file(const std::string& path) const;

  // Makes the change, and then publishes the selectors that it affects.
  void commit(Batch batch, std::span<const Selector> affected);

 private:
  void publish_pending();

  const Access& access_;
  Budget& budget_;
  RepositoryLock lock_;
  Catalogue catalogue_;
  std::shared_ptr<RingPool> rings_ = make_ring_pool();
};

// The limit that `access` sets.
size_t memory_of(const Access& access);

}  // namespace deepwood::repo
