#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "tools/serve/model_source.h"
#include "tools/serve/served_model.h"

namespace deepwood::serve {

// The models being served, kept in step with their source.
class Registry {
 public:
  using Shared = std::shared_ptr<const ServedModel>;

  // Opens every model, and throws if a required one fails. See ServiceOptions for `long_lived`.
  Registry(std::unique_ptr<ModelSource> source, const ContextOptions& options, bool long_lived);

  // Thread-safe.
  Shared find(std::string_view name) const;
  std::vector<Shared> all() const;
  const Context& context() const { return *context_; }

  // Takes up what has changed. A model that fails is logged, and its predecessor stays. One thread
  // at a time. It returns early once `stopping` is true.
  void refresh(const std::function<bool()>& stopping);

 private:
  struct Watch {
    std::string version;    // the latest that was served, or refused for good
    std::string complaint;  // the latest that was logged
    bool was_absent = false;
    std::shared_ptr<ModelCounters> counters = std::make_shared<ModelCounters>();
  };

  void update(const std::string& name, Watch& watch, bool starting,
              const std::function<void()>& poll);
  Shared load(const std::string& name, const Watch& watch, bool starting,
              const std::function<void()>& poll);
  void complain(const std::string& name, Watch& watch, const std::exception& error) const;
  void drop_absent(const std::vector<std::string>& names);

  std::unique_ptr<ModelSource> source_;
  std::shared_ptr<Context> context_;
  bool long_lived_;
  std::map<std::string, Watch> watches_;
  std::string listing_complaint_;

  mutable std::mutex mutex_;
  std::map<std::string, Shared, std::less<>> models_;
};

}  // namespace deepwood::serve
