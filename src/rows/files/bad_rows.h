#pragma once

#include <cstddef>
#include <map>
#include <mutex>
#include <string>
#include <string_view>

namespace deepwood {

// The rows of one batch that get no answer, and why.
class BadRows {
 public:
  // About what one entry takes.
  static constexpr size_t kEntryBytes = 256;

  // Unless `keep_all`, only the earliest row is remembered.
  explicit BadRows(bool keep_all) : keep_all_(keep_all) {}

  // Thread-safe. A row keeps its first reason.
  void add(size_t row, std::string_view reason) {
    const std::lock_guard lock(mutex_);
    reasons_.try_emplace(row, reason);
    if (!keep_all_ && reasons_.size() > 1) reasons_.erase(std::prev(reasons_.end()));
  }

  // Whether there is any use in reading more of the batch.
  bool ends_the_job() const { return !keep_all_ && !reasons_.empty(); }
  const std::map<size_t, std::string>& reasons() const { return reasons_; }
  void clear() { reasons_.clear(); }

 private:
  bool keep_all_;
  std::mutex mutex_;
  std::map<size_t, std::string> reasons_;
};

}  // namespace deepwood
