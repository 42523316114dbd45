#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "io/base/budget.h"

namespace deepwood {

// Checked pieces of files, kept in whatever the budget has spare. A scan does not push out what is
// used again and again. Thread-safe, and usable in a forked child.
class BlockCache {
 public:
  struct Key {
    uint64_t owner = 0;  // from `new_owner`
    uint64_t offset = 0;
  };

  enum class Priority : uint8_t {
    kNormal,
    kHigh,  // never displaced by a normal entry
  };

  // The ranks at which the budget reclaims normal and high entries.
  static constexpr int kNormalRank = 0;
  static constexpr int kHighRank = 2;

  // Keeps an entry's bytes alive and in place. Entries are stored in segments, and a pin keeps its
  // whole segment charged to the budget, so hold it no longer than a call. It must not outlive the
  // budget.
  using Pin = std::shared_ptr<const std::span<const std::byte>>;

  // An entry's bytes are aligned to this, and at least 64 more can be read after them.
  static constexpr size_t kAlignment = 8;

  // A budget for the cache alone that holds so many entries, of `bytes` in all and none larger than
  // `largest`, at one priority.
  static size_t footprint(size_t entries, size_t bytes, size_t largest);

  explicit BlockCache(Budget& budget);
  ~BlockCache();

  uint64_t new_owner();
  void drop_owner(uint64_t owner);

  // Null if absent.
  Pin find(Key key);
  // Copies `bytes` in, if room can be made among the cache's own entries. Never waits or throws.
  void insert(Key key, std::span<const std::byte> bytes, Priority priority) noexcept;

  // Bytes held at that priority, book-keeping included.
  size_t held(Priority priority) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace deepwood
