#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <mutex>

namespace deepwood {

// Differs between a process and each of its ancestors, so state stamped with it can tell that the
// threads which it knew are gone.
uint32_t fork_generation();

// A mutex that `fork` waits for, so a child finds it unlocked and what it guards consistent. Hold
// it briefly, and never across `fork` or a call into the user's code.
class ForkSafeMutex {
 public:
  ForkSafeMutex();
  ForkSafeMutex(const ForkSafeMutex&) = delete;
  ForkSafeMutex& operator=(const ForkSafeMutex&) = delete;
  ~ForkSafeMutex();

  void lock() { mutex_.lock(); }
  bool try_lock() { return mutex_.try_lock(); }
  void unlock() { mutex_.unlock(); }

 private:
  friend class ForkHandlers;
  std::mutex mutex_;
  ForkSafeMutex* previous_ = nullptr;
  ForkSafeMutex* next_ = nullptr;
};

// A condition variable that keeps no record of its waiters; the standard one can wait for ever on
// those that a child did not inherit. Waits may end early.
class ForkSafeCondition {
 public:
  void wait(std::unique_lock<ForkSafeMutex>& lock);
  void wait_for(std::unique_lock<ForkSafeMutex>& lock, std::chrono::nanoseconds time);
  void notify(int waiters);
  void notify_all();

 private:
  std::atomic<uint32_t> notices_{0};
};

}  // namespace deepwood
