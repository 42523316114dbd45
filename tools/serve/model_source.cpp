#include "tools/serve/model_source.h"

#include <filesystem>
#include <map>

#include "io/base/descriptor.h"
#include "io/base/error.h"
#include "io/open_source.h"
#include "io/published.h"
#include "src/rows/text.h"

namespace deepwood::serve {
namespace {

namespace fs = std::filesystem;

class Locations final : public ModelSource {
 public:
  explicit Locations(std::vector<std::string> locations) {
    std::multimap<std::string, std::string> versions;
    for (std::string& location : locations) {
      std::error_code error;
      if (!is_remote(location) && fs::is_directory(location, error)) {
        folders_.push_back(std::move(location));
      } else if (const auto in = in_repository(location)) {
        versions.emplace(parse_selector(in->model).name, location);
      } else {
        add(named_, location);
      }
    }
    for (const auto& [name, location] : versions) {
      const bool is_alone = versions.count(name) == 1;
      add(named_, location, is_alone ? name : location.substr(location.rfind("::") + 2));
    }
  }

  std::vector<std::string> names() override {
    ByName found = named_;
    for (const std::string& folder : folders_) {
      if (is_repository(folder)) {
        add_newest(found, folder);
        continue;
      }
      std::error_code error;
      for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
           entry.increment(error)) {
        // Programs that copy files give the unfinished one a hidden name.
        const bool hidden = entry->path().filename().string().starts_with('.');
        if (!hidden && entry->path().extension() == ".wood") add(found, entry->path());
      }
      if (error) fail_system(folder, "list it", error.value());
    }
    latest_ = std::move(found);
    std::vector<std::string> names;
    for (const auto& [name, location] : latest_) names.push_back(name);
    return names;
  }

  std::string version(const std::string& name) override {
    return location_version(latest_.at(name));
  }

  std::unique_ptr<BlockSource> open(const std::string& name, Context& context) override {
    return open_source(latest_.at(name), context.io, context.rings);
  }

  bool is_required(const std::string& name) const override { return named_.contains(name); }

 private:
  using ByName = std::map<std::string, std::string>;

  static void add(ByName& models, const std::string& location) {
    add(models, location, fs::path(location_name(location)).stem());
  }

  // A model of that repository that is named as well is served as it is named.
  void add_newest(ByName& models, const std::string& repository) const {
    for (const Selector& selector : list_published(repository)) {
      const auto named = named_.find(selector.name);
      const auto in = named == named_.end() ? std::nullopt : in_repository(named->second);
      std::error_code error;
      if (selector.which != kLatest || (in && fs::equivalent(in->repository, repository, error)))
        continue;
      add(models, repository + "::" + selector.name, selector.name);
    }
  }

  static void add(ByName& models, const std::string& location, const std::string& name) {
    const auto [other, added] = models.emplace(name, location);
    if (added || other->second == location) return;
    fail(ErrorKind::kInvalidArgument, "{} and {} would both be served as {}; rename one",
         location_name(other->second), location_name(location), quoted_text(other->first));
  }

  std::vector<std::string> folders_;
  ByName named_;
  ByName latest_;
};

}  // namespace

std::unique_ptr<ModelSource> models_at(std::vector<std::string> locations) {
  return std::make_unique<Locations>(std::move(locations));
}

}  // namespace deepwood::serve
