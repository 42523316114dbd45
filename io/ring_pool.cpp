#include "io/ring_pool.h"

#include <liburing.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <new>
#include <numeric>
#include <string_view>
#include <utility>

#include "io/base/environment.h"

namespace deepwood {
namespace {

bool switched_off() { return environment_value("DEEPWOOD_IO_URING") == "0"; }

bool passing(int error) { return error == EINTR || error == EAGAIN || error == EBUSY; }
bool shortage(int error) { return error == ENOMEM || error == EMFILE || error == ENFILE; }

}  // namespace

// A ring, with the reads that are on it.
class RingPool::Ring {
 public:
  Ring() { std::iota(free_.begin(), free_.end(), 0); }
  Ring(const Ring&) = delete;
  Ring& operator=(const Ring&) = delete;
  ~Ring() {
    if (open_) io_uring_queue_exit(&ring_);
  }

  // Returns an errno value, or 0.
  int open() {
    int result = -EINVAL;
#ifdef IORING_SETUP_COOP_TASKRUN
    // Spares the thread an interrupt for each completion, from Linux 5.19.
    result = io_uring_queue_init(kMaxQueueDepth, &ring_, IORING_SETUP_COOP_TASKRUN);
#endif
    if (result == -EINVAL) result = io_uring_queue_init(kMaxQueueDepth, &ring_, 0);
    if (result < 0) return -result;
    open_ = true;
    // This feature came with plain reads, in Linux 5.6.
    if (!(ring_.features & IORING_FEAT_RW_CUR_POS)) return ENOSYS;
    // A sandbox may let a ring be made but not used.
    io_uring_prep_nop(io_uring_get_sqe(&ring_));
    io_uring_cqe* completion = nullptr;
    if ((result = io_uring_submit(&ring_)) < 0) return -result;
    if ((result = io_uring_wait_cqe(&ring_, &completion)) < 0) return -result;
    io_uring_cqe_seen(&ring_, completion);
    return 0;
  }

  // A child shares the ring's memory with its parent, and must leave it alone.
  bool inherited() const { return generation_ != fork_generation(); }
  int error() const { return error_; }

  void submit(const OpenFile& file, std::span<const Read> reads) {
    for (const Read& read : reads) {
      const uint16_t slot = free_[in_flight_++];
      reads_[slot] = FileRead(read);
      prepare(file, slot);
    }
    check(file, io_uring_submit(&ring_));
  }

  uint64_t wait(const OpenFile& file) {
    for (;;) {
      io_uring_cqe* completion = nullptr;
      while (io_uring_peek_cqe(&ring_, &completion) != 0) {
        check(file, io_uring_submit_and_wait(&ring_, 1));
      }
      const int answer = completion->res;
      const uint16_t slot = retire(completion);
      if (reads_[slot].advance(file, answer)) return reads_[slot].tag();
      ++in_flight_;
      prepare(file, slot);
    }
  }

  // Returns when the kernel has done with every buffer.
  void drain() noexcept {
    // A ring that has failed is closed with whatever the kernel never took from it.
    while (in_flight_ > (error_ ? io_uring_sq_ready(&ring_) : 0)) {
      io_uring_cqe* completion = nullptr;
      if (io_uring_peek_cqe(&ring_, &completion) == 0) {
        retire(completion);
      } else if (error_) {
        usleep(100);
      } else {
        note(io_uring_submit_and_wait(&ring_, 1));
      }
    }
  }

 private:
  void prepare(const OpenFile& file, uint16_t slot) {
    const FileRead& read = reads_[slot];
    io_uring_sqe* entry = io_uring_get_sqe(&ring_);
    io_uring_prep_read(entry, file.descriptor.get(), read.buffer().data(), read.buffer().size(),
                       read.offset());
    entry->user_data = slot;
  }

  uint16_t retire(io_uring_cqe* completion) {
    const auto slot = static_cast<uint16_t>(completion->user_data);
    io_uring_cqe_seen(&ring_, completion);
    free_[--in_flight_] = slot;
    return slot;
  }

  void note(int result) {
    if (result < 0 && !passing(-result)) error_ = -result;
  }

  void check(const OpenFile& file, int result) {
    note(result);
    if (error_) fail_system(file.path, "read through io_uring", error_);
  }

  io_uring ring_{};
  bool open_ = false;
  int error_ = 0;
  uint32_t generation_ = fork_generation();
  size_t in_flight_ = 0;
  std::array<uint16_t, kMaxQueueDepth> free_;  // slots of `reads_`, from `in_flight_` on
  std::array<FileRead, kMaxQueueDepth> reads_;
};

class RingPool::Queue final : public ReadQueue {
 public:
  Queue(RingPool& pool, const OpenFile& file, std::unique_ptr<Ring> ring)
      : pool_(pool), file_(file), ring_(std::move(ring)) {}
  ~Queue() override { pool_.give_back(std::move(ring_)); }

  size_t depth() const override { return kMaxQueueDepth; }
  void submit(std::span<const Read> reads) override { ring().submit(file_, reads); }
  uint64_t wait() override { return ring().wait(file_); }

 private:
  Ring& ring() {
    if (ring_->inherited()) fail_system(file_.path, "finish reads begun before a fork", ECANCELED);
    return *ring_;
  }

  RingPool& pool_;
  const OpenFile& file_;
  std::unique_ptr<Ring> ring_;
};

RingPool::RingPool() : refused_(switched_off()) {}

RingPool::~RingPool() = default;

std::unique_ptr<ReadQueue> RingPool::open_queue(const OpenFile& file) {
  std::unique_ptr<Ring> ring = refused_ ? nullptr : take();
  return ring ? std::make_unique<Queue>(*this, file, std::move(ring)) : nullptr;
}

std::unique_ptr<RingPool::Ring> RingPool::take() {
  {
    const std::lock_guard lock(mutex_);
    while (!idle_.empty()) {
      std::unique_ptr<Ring> ring = std::move(idle_.back());
      idle_.pop_back();
      if (!ring->inherited()) return ring;
    }
  }
  auto ring = std::make_unique<Ring>();
  const int error = ring->open();
  if (error == 0) return ring;
  if (!passing(error) && !shortage(error)) refused_ = true;
  return nullptr;
}

void RingPool::give_back(std::unique_ptr<Ring> ring) noexcept {
  if (ring->inherited()) return;
  ring->drain();
  if (ring->error()) {
    if (!shortage(ring->error())) refused_ = true;
    return;
  }
  try {
    const std::lock_guard lock(mutex_);
    idle_.push_back(std::move(ring));
  } catch (const std::bad_alloc&) {
    ring.reset();
  }
}

}  // namespace deepwood
