#pragma once

#include <optional>
#include <string>

#include "layout/format/format.h"
#include "src/repo/entry.h"

// What the front ends share of model repositories. Only `writer` and `add_model` load the module.
namespace deepwood::repo {

const Entry& writer();

// Whether it is a .wood file, a URL or a version in a repository.
bool is_packed(const std::string& model);

// `model` is a location, or a file that `pack` reads, which is packed with the default options.
VersionFacts add_model(const Access& access, const Addition& addition, const std::string& model);

// Writes an ordinary .wood file: the very one that was added, if it was stored whole and no layout
// is asked for, and otherwise the same model packed again.
void export_model(const Access& access, const Selector& version, const std::string& output,
                  std::optional<Layout> layout);

struct Listed {
  std::string name;
  VersionFacts facts;
  std::vector<std::string> tags;  // in order, without kLatest
};

// By name and number. An empty `name` stands for every model.
std::vector<Listed> list_versions(const std::string& repository, const std::string& name);
std::string to_json(const std::vector<Listed>& versions);
// As in RFC 3339.
std::string utc_time(int64_t unix_time);

}  // namespace deepwood::repo
