#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

namespace deepwood {

// Counts the rows that a model scores, and the time that they take. Reading the clock would be a
// fifth of the quickest calls, so while single rows are quick one in 16 is timed. Thread-safe.
class Meter {
 public:
  class Call {
   public:
    Call(Meter& meter, size_t rows) : meter_(meter), rows_(rows) {
      sampled_ = rows == 1 && meter.is_quick_.load(std::memory_order_relaxed);
      if (!sampled_ || meter.rows() % kPeriod == 0) start_ = Clock::now();
    }

    void succeeded() const {
      meter_.rows_.fetch_add(rows_, std::memory_order_relaxed);
      if (start_ == Clock::time_point()) return;
      const std::chrono::nanoseconds spent = Clock::now() - start_;
      const bool is_quick = spent < std::chrono::microseconds(4);
      if (rows_ == 1) meter_.is_quick_.store(is_quick, std::memory_order_relaxed);
      meter_.nanoseconds_.fetch_add(spent.count() * (sampled_ && is_quick ? kPeriod : 1),
                                    std::memory_order_relaxed);
    }

   private:
    using Clock = std::chrono::steady_clock;
    static constexpr int kPeriod = 16;

    Meter& meter_;
    size_t rows_;
    bool sampled_;
    Clock::time_point start_;
  };

  uint64_t rows() const { return rows_.load(std::memory_order_relaxed); }
  double seconds() const { return static_cast<double>(nanoseconds_) * 1e-9; }

 private:
  std::atomic<uint64_t> rows_{0};
  std::atomic<int64_t> nanoseconds_{0};
  std::atomic<bool> is_quick_{false};
};

}  // namespace deepwood
