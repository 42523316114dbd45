#include "io/base/thread_pool.h"

#include <pthread.h>

#include <algorithm>
#include <csignal>
#include <exception>
#include <vector>

#include "io/base/error.h"
#include "io/base/fork.h"
#include "io/base/host.h"

namespace deepwood {
namespace {

using Lock = std::unique_lock<ForkSafeMutex>;

struct Job {
  const std::function<void(size_t)>* work = nullptr;
  size_t workers = 0;
  size_t started = 0;
  size_t running = 0;
  std::exception_ptr error;
  ForkSafeCondition finished;

  // Takes the next worker's turn, with the lock let go meanwhile.
  void take_turn(Lock& lock) {
    const size_t worker = started++;
    ++running;
    lock.unlock();
    std::exception_ptr thrown;
    try {
      (*work)(worker);
    } catch (...) {
      thrown = std::current_exception();
    }
    lock.lock();
    if (!error) error = std::move(thrown);
    --running;
  }
};

}  // namespace

struct ThreadPool::State {
  size_t size = 0;
  ForkSafeMutex mutex;
  ForkSafeCondition posted;
  uint32_t generation = fork_generation();
  // Not std::thread, which a child could neither join nor destroy.
  std::vector<pthread_t> threads;
  std::vector<Job*> jobs;
  bool stopping = false;

  Lock enter() {
    Lock lock(mutex);
    if (const uint32_t now = fork_generation(); now != generation) {
      generation = now;
      threads.clear();
      jobs.clear();
    }
    return lock;
  }

  void serve() {
    Lock lock(mutex);
    while (!stopping) {
      const auto open =
          std::ranges::find_if(jobs, [](const Job* job) { return job->started < job->workers; });
      if (open == jobs.end()) {
        posted.wait(lock);
        continue;
      }
      Job& job = **open;
      job.take_turn(lock);
      if (job.running == 0) job.finished.notify_all();
    }
  }

  // If the system refuses a thread, the work is done by fewer.
  void start_threads(size_t wanted) {
    if (threads.size() >= wanted) return;
    threads.reserve(wanted);
    // Signals sent to the process belong to the application's own threads.
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGPROF}) sigdelset(&blocked, fault);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    const auto entry = [](void* state) -> void* {
      static_cast<State*>(state)->serve();
      return nullptr;
    };
    pthread_t thread;
    while (threads.size() < wanted && pthread_create(&thread, nullptr, entry, this) == 0) {
      threads.push_back(thread);
    }
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
  }
};

ThreadPool::ThreadPool(size_t threads) : state_(std::make_unique<State>()) {
  state_->size = threads > 0 ? threads : available_cores();
}

ThreadPool::~ThreadPool() {
  Lock lock = state_->enter();
  state_->stopping = true;
  state_->posted.notify_all();
  lock.unlock();
  for (const pthread_t thread : state_->threads) pthread_join(thread, nullptr);
}

size_t ThreadPool::size() const { return state_->size; }

void ThreadPool::run(size_t workers, const std::function<void(size_t worker)>& work) {
  State& state = *state_;
  workers = std::min(workers, state.size);
  if (workers <= 1) return work(0);

  Job job;
  job.work = &work;
  job.workers = workers;
  Lock lock = state.enter();
  const uint32_t generation = state.generation;
  state.start_threads(workers - 1);
  state.jobs.push_back(&job);
  state.posted.notify(static_cast<int>(workers - 1));
  job.take_turn(lock);
  std::erase(state.jobs, &job);
  if (fork_generation() != generation) {
    fail(ErrorKind::kCancelled, "the process forked inside a call that other threads shared");
  }
  while (job.running > 0) job.finished.wait(lock);
  lock.unlock();
  if (job.error) std::rethrow_exception(job.error);
}

}  // namespace deepwood
