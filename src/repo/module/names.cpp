// The changes that touch no tree: tags, and removal.
#include <algorithm>

#include "src/repo/module/operations.h"
#include "src/repo/module/store.h"

namespace deepwood::repo {
namespace {

uint64_t number_of(const Store& store, const Selector& selector) {
  const std::optional<Version> version = store.find_version(selector);
  if (!version) fail_absent(store.path(), selector);
  return version->head.number;
}

void remove_version(Store& store, const Selector& version) {
  const uint64_t number = number_of(store, version);
  uint64_t newest = 0;
  for (const Selector& other : store.selectors(version.name + "@")) {
    if (const auto its_number = other.number()) {
      if (its_number != number) newest = std::max(newest, *its_number);
    } else if (other.which != kLatest && number_of(store, other) == number) {
      fail(ErrorKind::kIo, "{}::{} has the tag \"{}\"; move or remove that first", store.path(),
           version.text(), other.which);
    }
  }
  const Selector latest{version.name};
  store.commit({{key_of(version), std::nullopt},
                {key_of(latest), newest == 0 ? std::nullopt : std::optional(to_value(newest))}},
               std::array{version, latest});
}

}  // namespace

Selector tag_selector(const std::string& name, const std::string& tag) {
  Selector selector = parse_selector(name + "@" + tag);
  if (tag == kLatest || tag.find_first_not_of("0123456789") == tag.npos) {
    fail(ErrorKind::kInvalidArgument, "\"{}\" cannot be a tag, since it stands for {}", tag,
         tag == kLatest ? "the newest version" : "the version of that number");
  }
  return selector;
}

uint64_t set_tag(const Access& access, const Selector& version, const std::string& tag) {
  const Selector selector = tag_selector(version.name, tag);
  Budget budget(memory_of(access));
  Store store(access, RepositoryLock::Purpose::kWrite, budget);
  const uint64_t number = number_of(store, version);
  store.commit({{key_of(selector), to_value(number)}}, std::array{selector});
  return number;
}

void remove_named(const Access& access, const std::string& what, bool all) {
  const Selector selector = parse_selector(what);
  if (all ? what != selector.name : selector.which == kLatest) {
    fail(ErrorKind::kInvalidArgument,
         "remove {0}@NUMBER for a version, {0}@TAG for a tag, or {0} with the option `all` for "
         "the whole model",
         selector.name);
  }
  Budget budget(memory_of(access));
  Store store(access, RepositoryLock::Purpose::kWrite, budget);
  if (selector.number()) return remove_version(store, selector);
  number_of(store, selector);
  const std::vector<Selector> gone = all ? store.selectors(what + "@") : std::vector{selector};
  Batch batch;
  for (const Selector& each : gone) batch.emplace_back(key_of(each), std::nullopt);
  store.commit(std::move(batch), gone);
}

}  // namespace deepwood::repo
