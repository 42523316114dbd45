#include "tools/serve/registry.h"

#include <algorithm>
#include <utility>

#include "io/base/error.h"
#include "tools/serve/log.h"

namespace deepwood::serve {
namespace {

// Whether the same bytes would fail again.
bool is_final(const Error& error) {
  return error.kind() == ErrorKind::kDamaged || error.kind() == ErrorKind::kUnsupported;
}

}  // namespace

Registry::Registry(std::unique_ptr<ModelSource> source, const ContextOptions& options,
                   bool long_lived)
    : source_(std::move(source)),
      context_(std::make_shared<Context>(options)),
      long_lived_(long_lived) {
  for (const std::string& name : source_->names()) {
    try {
      update(name, watches_[name], true, [] {});
    } catch (const Error& error) {
      if (source_->is_required(name) || !long_lived) throw;
      complain(name, watches_[name], error);
    }
  }
}

Registry::Shared Registry::find(std::string_view name) const {
  const std::lock_guard lock(mutex_);
  const auto found = models_.find(name);
  return found == models_.end() ? nullptr : found->second;
}

std::vector<Registry::Shared> Registry::all() const {
  const std::lock_guard lock(mutex_);
  std::vector<Shared> models;
  models.reserve(models_.size());
  for (const auto& [name, model] : models_) models.push_back(model);
  return models;
}

void Registry::refresh(const std::function<bool()>& stopping) {
  std::vector<std::string> names;
  try {
    names = source_->names();
    listing_complaint_.clear();
  } catch (const std::exception& error) {
    if (std::exchange(listing_complaint_, error.what()) == error.what()) return;
    return log(Level::kError, "cannot list models", {{"cause", error.what()}});
  }
  const auto poll = [&] {
    if (stopping()) fail(ErrorKind::kCancelled, "the server is stopping");
  };
  for (const std::string& name : names) {
    try {
      poll();
      update(name, watches_[name], false, poll);
    } catch (const std::exception& error) {
      if (stopping()) return;
      complain(name, watches_[name], error);
    }
  }
  drop_absent(names);
}

void Registry::update(const std::string& name, Watch& watch, bool starting,
                      const std::function<void()>& poll) {
  // A function that lives briefly never asks again, and a URL's version costs a request.
  const std::string version = long_lived_ ? source_->version(name) : "only";
  if (version == watch.version) return;
  Shared model;
  try {
    model = load(name, watch, starting, poll);
  } catch (const Error& error) {
    if (is_final(error)) {
      watch.version = version;
      watch.complaint.clear();
    }
    throw;
  }
  watch.version = version;
  watch.complaint.clear();
  ++watch.counters->loads;
  Shared previous = model;  // freed after the lock is gone
  {
    const std::lock_guard lock(mutex_);
    models_[name].swap(previous);
  }
  log(Level::kInfo, "loaded",
      {{"model", name},
       {"hash", model->hash()},
       {"held", model->copied_bytes() > 0 ? "as a copy" : "in place"}});
}

Registry::Shared Registry::load(const std::string& name, const Watch& watch, bool starting,
                                const std::function<void()>& poll) {
  std::unique_ptr<BlockSource> source = source_->open(name, *context_);
  size_t copied = source->size();
  for (const Shared& other : all()) copied += other->name() == name ? 0 : other->copied_bytes();
  const bool copies = long_lived_ && copied <= context_->budget.limit() / 4;
  const auto model = std::make_shared<ServedModel>(name, context_, std::move(source), copies,
                                                   watch.counters, poll);
  // At the start there is nothing better to serve, and each block is checked as it is read.
  if (copies || !starting) model->engine().verify([&](double) { poll(); });
  if (copies) model->warm_up(poll);
  return model;
}

void Registry::complain(const std::string& name, Watch& watch, const std::exception& error) const {
  if (std::exchange(watch.complaint, error.what()) == error.what()) return;
  ++watch.counters->refusals;
  const Shared kept = find(name);
  log(Level::kError, "refused",
      {{"model", name}, {"cause", error.what()}, {"serving", kept ? kept->hash() : "nothing"}});
}

// Not at the first sight, since a file may be moved away just before the next takes its place.
void Registry::drop_absent(const std::vector<std::string>& names) {
  for (auto next = watches_.begin(); next != watches_.end();) {
    const auto watch = next++;
    const bool absent = std::ranges::find(names, watch->first) == names.end();
    if (!std::exchange(watch->second.was_absent, absent) || !absent) continue;
    std::unique_lock lock(mutex_);
    const auto dropped = models_.extract(watch->first);
    lock.unlock();
    if (dropped) log(Level::kInfo, "unloaded", {{"model", watch->first}});
    watches_.erase(watch);
  }
}

}  // namespace deepwood::serve
