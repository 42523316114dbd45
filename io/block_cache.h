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

  // Keeps an entry's bytes alive, and charged to the budget, even after its eviction.
  using Pin = std::shared_ptr<const std::span<const std::byte>>;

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
