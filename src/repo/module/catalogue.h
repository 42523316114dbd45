#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "io/base/budget.h"

namespace deepwood::repo {

// Values to set, in order; none erases the key.
using Batch = std::vector<std::pair<std::string, std::optional<std::string>>>;

// The RocksDB database of a repository. All its work is done in the calling thread, so it serves in
// a forked child too. One thread at a time, which holds the repository's lock.
class Catalogue {
 public:
  enum class Mode : uint8_t { kRead, kWrite };

  static bool exists(const std::string& folder);

  // One that does not exist is made for writing, and reads as empty. `budget` must outlive it.
  Catalogue(const std::string& folder, Mode mode, Budget& budget);
  ~Catalogue();

  std::optional<std::string> get(std::string_view key) const;
  // In order. `take` gets each key without the prefix.
  void scan(std::string_view prefix,
            const std::function<void(std::string_view key, std::string_view value)>& take) const;
  // Atomic, and on the disk when it returns.
  void write(const Batch& batch);
  // Merges its tables into one, which drops what was erased.
  void compact();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace deepwood::repo
