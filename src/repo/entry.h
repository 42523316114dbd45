#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "io/published.h"

// What changes or checks a model repository. It needs RocksDB, so it is the module "repo".
namespace deepwood::repo {

struct Access {
  std::string repository;
  size_t memory = 0;                       // 0: a share of what the cgroup or host has free
  std::chrono::duration<double> wait{60};  // for another writer to finish
  // Called often. It may throw, to stop.
  std::function<void()> poll = [] {};
  std::function<void(const std::string&)> on_notice = [](const std::string&) {};
};

struct Addition {
  std::string name;
  std::vector<std::string> tags;
  bool shares = true;  // otherwise the file is stored as it is, even if its trees are there
};

struct Collected {
  uint64_t freed_bytes = 0;
  uint64_t freed_trees = 0;
  uint64_t kept_bytes = 0;
};

struct Verified {
  uint64_t versions = 0;
  uint64_t stored_trees = 0;
  std::vector<std::string> faults;
};

// A change is durable and visible when its call returns, and is otherwise made whole or not at all.
struct Entry {
  // Makes the repository if the folder is absent or empty. `model` is a .wood file.
  VersionFacts (*add)(const Access& access, const Addition& addition,
                      std::unique_ptr<BlockSource> model);
  // Returns the number of the version.
  uint64_t (*tag)(const Access& access, const Selector& version, const std::string& tag);
  // "name@number" is a version that has no tag, "name@tag" the tag alone, and "name" the whole
  // model, for which `all` must be set.
  void (*remove)(const Access& access, const std::string& what, bool all);
  Collected (*collect_garbage)(const Access& access);
  Verified (*verify)(const Access& access);
};

}  // namespace deepwood::repo
