#include "tools/serve/server/watcher.h"

#include <utility>

namespace deepwood::serve {

Watcher::Watcher(Registry& registry, std::chrono::seconds interval)
    : interval_(interval), thread_([this, &registry] {
        while (await_turn()) registry.refresh([this] { return stopping_.load(); });
        stopped_ = true;
      }) {}

bool Watcher::await_turn() {
  std::unique_lock lock(mutex_);
  const auto is_asked = [this] { return std::exchange(asked_, false); };
  if (interval_.count() == 0) {
    wanted_.wait(lock, is_asked);
  } else {
    wanted_.wait_for(lock, interval_, is_asked);
  }
  return !stopping_;
}

void Watcher::look_now() {
  const std::lock_guard lock(mutex_);
  asked_ = true;
  wanted_.notify_one();
}

void Watcher::stop() {
  stopping_ = true;
  look_now();
}

}  // namespace deepwood::serve
