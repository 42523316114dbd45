#include "tools/serve/model_source.h"

#include <filesystem>
#include <map>

#include "io/base/descriptor.h"
#include "io/base/error.h"
#include "io/open_source.h"
#include "src/rows/text.h"

namespace deepwood::serve {
namespace {

namespace fs = std::filesystem;

class Locations final : public ModelSource {
 public:
  explicit Locations(std::vector<std::string> locations) {
    for (std::string& location : locations) {
      std::error_code error;
      if (!is_remote(location) && fs::is_directory(location, error)) {
        folders_.push_back(std::move(location));
      } else {
        add(named_, location);
      }
    }
  }

  std::vector<std::string> names() override {
    ByName found = named_;
    for (const std::string& folder : folders_) {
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
    const auto [other, added] = models.emplace(fs::path(location_name(location)).stem(), location);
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
