#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string_view>

#include "io/base/fork.h"
#include "layout/read/box_index.h"

namespace deepwood {

struct CellStore;

// The ways to find a row's cells.
enum class Locator : uint8_t { kCanopy, kIndex };

// Picks the locator for each job on a T-REX file, and keeps the box index while the budget allows.
// DEEPWOOD_LOCATOR names one to use wherever it can be: "canopy" or "index". Thread-safe.
class Locators {
 public:
  // The store must outlive this.
  explicit Locators(const CellStore& store);

  // Whether a job of so many rows should go through the box index.
  bool prefers_index(size_t rows);
  // Null if the file has none, or the budget no room. It may take working memory.
  std::shared_ptr<const BoxIndex> index();

  void record(Locator used) { latest_.store(used, std::memory_order_relaxed); }
  std::string_view latest() const { return latest_ == Locator::kIndex ? "index" : "canopy"; }

 private:
  struct Held {
    Reservation memory;
    BoxIndex index;
  };

  // Seconds that the index saves a row, once its parts are cached as far as the budget allows.
  double gain_per_row() const;

  const CellStore& store_;
  std::optional<Locator> forced_;
  std::atomic<Locator> latest_{Locator::kCanopy};
  std::atomic<uint64_t> single_rows_{0};
  ForkSafeMutex mutex_;
  std::shared_ptr<const Held> held_;
  std::shared_ptr<void> reclaimer_;  // last, so that it goes first
};

}  // namespace deepwood
