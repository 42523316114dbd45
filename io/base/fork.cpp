#include "io/base/fork.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>
#include <ctime>
#include <new>

namespace deepwood {

// The list of mutexes is global because `fork` is.
class ForkHandlers {
 public:
  static void install() {
    // Unlike a function's static, pthread_once recovers from a fork in mid-call.
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, [] { installed_ = pthread_atfork(before, after, in_child) == 0; });
    if (!installed_) throw std::bad_alloc();
  }

  static uint32_t generation() { return generation_.load(std::memory_order_relaxed); }

  static void add(ForkSafeMutex& mutex) {
    const std::lock_guard lock(list_mutex_);
    mutex.next_ = first_;
    if (first_) first_->previous_ = &mutex;
    first_ = &mutex;
  }

  static void remove(ForkSafeMutex& mutex) {
    const std::lock_guard lock(list_mutex_);
    (mutex.previous_ ? mutex.previous_->next_ : first_) = mutex.next_;
    if (mutex.next_) mutex.next_->previous_ = mutex.previous_;
  }

 private:
  static constexpr int kAttempts = 50;
  static constexpr useconds_t kPauseMicroseconds = 50;

  static bool lock_soon(ForkSafeMutex& mutex) {
    for (int attempt = 0; attempt < kAttempts; ++attempt) {
      if (mutex.try_lock()) return true;
      usleep(kPauseMicroseconds);
    }
    return false;
  }

  static void unlock_up_to(const ForkSafeMutex* end) {
    for (ForkSafeMutex* mutex = first_; mutex != end; mutex = mutex->next_) mutex->unlock();
    list_mutex_.unlock();
  }

  // The holder of one mutex may be waiting for another that this thread has taken, so it lets go
  // of them all rather than block.
  static void before() {
    for (;;) {
      list_mutex_.lock();
      ForkSafeMutex* mutex = first_;
      while (mutex && lock_soon(*mutex)) mutex = mutex->next_;
      if (!mutex) return;
      unlock_up_to(mutex);
      usleep(kPauseMicroseconds);
    }
  }

  static void after() { unlock_up_to(nullptr); }

  static void in_child() {
    ++generation_;
    after();
  }

  static inline bool installed_ = false;
  static inline std::atomic<uint32_t> generation_{0};
  static inline std::mutex list_mutex_;
  static inline ForkSafeMutex* first_ = nullptr;
};

namespace {

void wait_on(std::atomic<uint32_t>& word, std::unique_lock<ForkSafeMutex>& lock,
             const timespec* time) {
  const uint32_t seen = word.load();
  lock.unlock();
  syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, seen, time, nullptr, 0);
  lock.lock();
}

}  // namespace

uint32_t fork_generation() {
  ForkHandlers::install();
  return ForkHandlers::generation();
}

ForkSafeMutex::ForkSafeMutex() {
  ForkHandlers::install();
  ForkHandlers::add(*this);
}

ForkSafeMutex::~ForkSafeMutex() { ForkHandlers::remove(*this); }

void ForkSafeCondition::wait(std::unique_lock<ForkSafeMutex>& lock) {
  wait_on(notices_, lock, nullptr);
}

void ForkSafeCondition::wait_for(std::unique_lock<ForkSafeMutex>& lock,
                                 std::chrono::nanoseconds time) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(time);
  const timespec relative{seconds.count(), (time - seconds).count()};
  wait_on(notices_, lock, &relative);
}

void ForkSafeCondition::notify(int waiters) {
  ++notices_;
  syscall(SYS_futex, &notices_, FUTEX_WAKE_PRIVATE, waiters, nullptr, nullptr, 0);
}

void ForkSafeCondition::notify_all() { notify(INT_MAX); }

}  // namespace deepwood
