#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>

namespace deepwood {

class Budget;

// Bytes taken from a budget, and given back on destruction. Move-only.
class Reservation {
 public:
  Reservation() = default;
  Reservation(Reservation&& other) noexcept;
  Reservation& operator=(Reservation&& other) noexcept;
  ~Reservation();

  size_t size() const { return size_; }

 private:
  friend class Budget;
  enum class Kind : uint8_t { kKept, kWorking, kReclaimable };

  void release() noexcept;

  Budget* budget_ = nullptr;
  size_t size_ = 0;
  uint32_t generation_ = 0;  // of the process that took it
  Kind kind_ = Kind::kKept;
};

// Counts memory against a limit; it allocates nothing. Thread-safe, and usable in a forked child.
// It must outlive its reservations and its reclaimers' handles.
class Budget {
 public:
  explicit Budget(size_t limit);
  ~Budget();

  // For memory that is kept. Reclaims what it can, and waits for working memory to come back if
  // that would make room. Throws kBudget, naming `purpose` and the least budget that would do.
  Reservation reserve(size_t bytes, std::string_view purpose);
  // Raises `reservation`, which may be empty, to at least `bytes`, as `reserve` would.
  void grow(Reservation& reservation, size_t bytes, std::string_view purpose);

  // For the scratch of one call: at least `least`, waiting and throwing as `reserve` does, and up
  // to `most` if that much is free. A thread that holds working memory must not call anything here
  // that waits.
  Reservation reserve_working(size_t least, size_t most, std::string_view purpose);

  // For memory that its holder gives up on request (see `add_reclaimer`). Never waits or reclaims.
  std::optional<Reservation> try_reserve(size_t bytes);
  // Asks the reclaimers of rank below `rank` to give up memory until `bytes` are free.
  void reclaim(size_t bytes, int rank);

  // `reclaim` is asked to free about that many bytes, lower ranks first. It runs on any thread,
  // with no lock held that `try_reserve` or a reservation's destructor needs. Dropping the handle
  // removes it, and waits for a call in progress.
  std::shared_ptr<void> add_reclaimer(int rank, std::function<void(size_t)> reclaim);

  size_t limit() const;
  size_t used() const;
  size_t peak() const;

 private:
  friend class Reservation;
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace deepwood
