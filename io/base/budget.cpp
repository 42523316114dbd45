#include "io/base/budget.h"

#include <algorithm>
#include <climits>
#include <list>
#include <utility>

#include "io/base/error.h"
#include "io/base/fork.h"
#include "io/base/size.h"

namespace deepwood {
namespace {

using Lock = std::unique_lock<ForkSafeMutex>;

// Memory that a reclaimer cannot give up, because it is in use, comes free with no notice. So a
// waiter asks again at intervals; when no call is at work, only so many times.
constexpr std::chrono::milliseconds kRetryInterval(2);
constexpr int kIdleRetries = 250;

struct Reclaimer {
  int rank = 0;
  std::function<void(size_t)> reclaim;
  int calls = 0;  // in progress
  bool leaving = false;
};

size_t saturating_add(size_t a, size_t b) { return a + std::min(b, SIZE_MAX - a); }

}  // namespace

struct Budget::State {
  using Kind = Reservation::Kind;
  using Waiter = std::list<size_t>::const_iterator;

  Budget* owner = nullptr;
  size_t limit = 0;
  ForkSafeMutex mutex;
  ForkSafeCondition changed;
  uint32_t generation = fork_generation();
  size_t kept = 0;
  size_t working = 0;
  size_t reclaimable = 0;
  size_t peak = 0;
  std::list<size_t> waiters;        // the bytes that each wants, oldest first
  std::list<Reclaimer> reclaimers;  // by rank

  // In a child, it first forgets what the parent's other threads were doing.
  Lock enter() {
    Lock lock(mutex);
    if (const uint32_t now = fork_generation(); now != generation) {
      generation = now;
      working = 0;
      waiters.clear();
      for (Reclaimer& reclaimer : reclaimers) reclaimer.calls = 0;
    }
    return lock;
  }

  size_t& total(Kind kind) {
    return kind == Kind::kKept ? kept : kind == Kind::kWorking ? working : reclaimable;
  }
  size_t used() const { return kept + working + reclaimable; }
  size_t unused() const { return limit - used(); }

  // What is left once the waiters ahead of `place` have their share.
  size_t unclaimed(Waiter place) const {
    size_t left = unused();
    for (auto ahead = waiters.begin(); ahead != place; ++ahead) left -= std::min(left, *ahead);
    return left;
  }

  Reservation take(size_t bytes, Kind kind) {
    total(kind) += bytes;
    peak = std::max(peak, used());
    Reservation reservation;
    reservation.budget_ = owner;
    reservation.size_ = bytes;
    reservation.generation_ = generation;
    reservation.kind_ = kind;
    return reservation;
  }

  void give_back(Reservation& reservation) {
    if (reservation.kind_ != Kind::kWorking || reservation.generation_ == generation) {
      total(reservation.kind_) -= reservation.size_;
    }
    reservation.budget_ = nullptr;
    reservation.size_ = 0;
  }

  void reclaim(Lock& lock, size_t bytes, int rank) {
    for (Reclaimer& reclaimer : reclaimers) {
      if (reclaimer.rank >= rank || unused() >= bytes) return;
      if (reclaimer.leaving) continue;
      const size_t missing = bytes - unused();
      const auto finish = [&] {
        lock.lock();
        if (--reclaimer.calls == 0 && reclaimer.leaving) changed.notify_all();
      };
      ++reclaimer.calls;
      lock.unlock();
      try {
        reclaimer.reclaim(missing);
      } catch (...) {
        finish();
        throw;
      }
      finish();
    }
  }

  [[noreturn]] void refuse(size_t held, size_t bytes, std::string_view purpose) const {
    fail(ErrorKind::kBudget, "a memory budget of {} is too small for {}; it needs at least {}",
         format_size(limit), purpose, format_size(saturating_add(held, bytes)));
  }

  // Returns once `bytes` are unused.
  void wait_in_turn(Lock& lock, size_t bytes, std::string_view purpose) {
    struct Place {
      State& state;
      Waiter waiter;
      ~Place() {
        state.waiters.erase(waiter);
        if (!state.waiters.empty()) state.changed.notify_all();
      }
    } const place{*this, waiters.insert(waiters.end(), bytes)};

    for (int idle = 0;;) {
      if (bytes > limit - kept) refuse(kept, bytes, purpose);
      reclaim(lock, bytes, INT_MAX);
      if (bytes <= unclaimed(place.waiter)) return;
      idle = working == 0 ? idle + 1 : 0;
      // Those ahead may be waiting for something that this thread has in use.
      if (idle > 2 && bytes <= unused()) return;
      if (idle > kIdleRetries && place.waiter == waiters.begin()) refuse(used(), bytes, purpose);
      changed.wait_for(lock, kRetryInterval);
    }
  }

  void make_room(Lock& lock, size_t bytes, std::string_view purpose) {
    if (bytes > unclaimed(waiters.end())) wait_in_turn(lock, bytes, purpose);
  }
};

Reservation::Reservation(Reservation&& other) noexcept { *this = std::move(other); }

Reservation& Reservation::operator=(Reservation&& other) noexcept {
  if (this != &other) {
    release();
    budget_ = std::exchange(other.budget_, nullptr);
    size_ = std::exchange(other.size_, 0);
    generation_ = other.generation_;
    kind_ = other.kind_;
  }
  return *this;
}

Reservation::~Reservation() { release(); }

void Reservation::release() noexcept {
  if (!budget_) return;
  Budget::State& state = *budget_->state_;
  const Lock lock = state.enter();
  state.give_back(*this);
  if (!state.waiters.empty()) state.changed.notify_all();
}

Budget::Budget(size_t limit) : state_(std::make_unique<State>()) {
  state_->owner = this;
  state_->limit = limit;
}

Budget::~Budget() = default;

Reservation Budget::reserve(size_t bytes, std::string_view purpose) {
  Reservation reservation;
  grow(reservation, bytes, purpose);
  return reservation;
}

void Budget::grow(Reservation& reservation, size_t bytes, std::string_view purpose) {
  if (bytes <= reservation.size_) return;
  Lock lock = state_->enter();
  state_->make_room(lock, bytes - reservation.size_, purpose);
  state_->give_back(reservation);
  reservation = state_->take(bytes, State::Kind::kKept);
}

Reservation Budget::reserve_working(size_t least, size_t most, std::string_view purpose) {
  Lock lock = state_->enter();
  state_->make_room(lock, least, purpose);
  const size_t bytes = std::max(least, std::min(most, state_->unclaimed(state_->waiters.end())));
  return state_->take(bytes, State::Kind::kWorking);
}

std::optional<Reservation> Budget::try_reserve(size_t bytes) {
  const Lock lock = state_->enter();
  if (bytes > state_->unclaimed(state_->waiters.end())) return std::nullopt;
  return state_->take(bytes, State::Kind::kReclaimable);
}

void Budget::reclaim(size_t bytes, int rank) {
  Lock lock = state_->enter();
  state_->reclaim(lock, bytes, rank);
}

std::shared_ptr<void> Budget::add_reclaimer(int rank, std::function<void(size_t)> reclaim) {
  State& state = *state_;
  Lock lock = state.enter();
  const auto higher = std::ranges::find_if(
      state.reclaimers, [&](const Reclaimer& other) { return other.rank > rank; });
  const auto place = state.reclaimers.insert(higher, {rank, std::move(reclaim)});
  lock.unlock();
  return {&*place, [&state, place](void*) {
            // Destroyed after the lock is gone, since the function may own reservations.
            std::list<Reclaimer> removed;
            Lock lock = state.enter();
            place->leaving = true;
            while (place->calls > 0) state.changed.wait(lock);
            removed.splice(removed.end(), state.reclaimers, place);
          }};
}

size_t Budget::limit() const { return state_->limit; }

size_t Budget::used() const {
  const Lock lock = state_->enter();
  return state_->used();
}

size_t Budget::peak() const {
  const Lock lock = state_->enter();
  return state_->peak;
}

}  // namespace deepwood
