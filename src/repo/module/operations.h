#pragma once

#include "src/repo/entry.h"

// The members of Entry.
namespace deepwood::repo {

VersionFacts add_version(const Access& access, const Addition& addition,
                         std::unique_ptr<BlockSource> model);
uint64_t set_tag(const Access& access, const Selector& version, const std::string& tag);
void remove_named(const Access& access, const std::string& what, bool all);
Collected collect_garbage(const Access& access);
Verified verify_repository(const Access& access);

// Throws kInvalidArgument unless `tag` can be one of that model's.
Selector tag_selector(const std::string& name, const std::string& tag);

}  // namespace deepwood::repo
