#pragma once

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdint>
#include <memory>
#include <random>
#include <utility>
#include <vector>

#include "io/base/descriptor.h"
#include "io/base/error.h"
#include "io/block_source.h"

namespace deepwood::test {

// What a FaultySource does wrong. It may be changed while the source is in use.
struct Faults {
  static constexpr uint64_t kNever = UINT64_MAX;

  std::atomic<uint64_t> reads{0};  // completed so far, which numbers them

  std::atomic<uint64_t> failing_read{kNever};  // this one gets EIO
  std::atomic<uint64_t> truncated_to{kNever};  // bytes
  std::atomic<uint64_t> flipped_bit{kNever};   // its position in the source
  // These strike at points that depend only on the seed and on the order of the reads.
  std::atomic<uint64_t> seed{1};
  std::atomic<double> failure_rate{0};
  std::atomic<double> flip_rate{0};
  std::atomic<bool> reorder{false};

  void heal() {
    failing_read = truncated_to = flipped_bit = kNever;
    failure_rate = flip_rate = 0;
  }
};

// Passes reads on to another source, and spoils them as `faults`, which must outlive it, says.
class FaultySource final : public BlockSource {
 public:
  FaultySource(std::unique_ptr<BlockSource> inner, Faults& faults)
      : inner_(std::move(inner)), faults_(faults) {}

  const std::string& name() const override { return inner_->name(); }
  std::string_view method() const override { return inner_->method(); }
  uint64_t size() const override { return inner_->size(); }
  ReadCost cost() const override { return inner_->cost(); }
  std::unique_ptr<ReadQueue> open_queue() override {
    return std::make_unique<Queue>(*inner_, faults_);
  }

 private:
  class Queue final : public ReadQueue {
   public:
    Queue(BlockSource& source, Faults& faults)
        : source_(source),
          faults_(faults),
          inner_(source.open_queue()),
          random_(faults.seed * 1000003 + faults.reads) {}

    size_t depth() const override { return inner_->depth(); }

    // A buffer is the source's from now on, so whoever still reads it must see rubbish.
    void submit(std::span<const Read> reads) override {
      for (const Read& read : reads) {
        std::fill_n(read.buffer.data(), read.buffer.size(), std::byte{0xa5});
        pending_.push_back(read);
      }
    }

    uint64_t wait() override {
      const auto next = pending_.begin() + (faults_.reorder ? random_() % pending_.size() : 0);
      const Read read = *next;
      pending_.erase(next);
      inner_->submit({&read, 1});
      inner_->wait();
      spoil(read);
      return read.tag;
    }

   private:
    bool chance(double rate) { return std::bernoulli_distribution(rate)(random_); }

    void spoil(const Read& read) {
      const uint64_t size = std::min<uint64_t>(read.buffer.size(), source_.size() - read.offset);
      if (faults_.reads++ == faults_.failing_read || chance(faults_.failure_rate)) {
        fail_system(source_.name(), "read", EIO);
      }
      if (read.offset + size > faults_.truncated_to) {
        fail(ErrorKind::kDamaged, "{}: the file was truncated while it was open", source_.name());
      }
      const uint64_t bit = chance(faults_.flip_rate) ? random_() % (size * 8)
                                                     : faults_.flipped_bit - read.offset * 8;
      if (bit < size * 8) read.buffer[bit / 8] ^= std::byte{1} << (bit % 8);
    }

    BlockSource& source_;
    Faults& faults_;
    std::unique_ptr<ReadQueue> inner_;
    std::mt19937_64 random_;
    std::vector<Read> pending_;
  };

  std::unique_ptr<BlockSource> inner_;
  Faults& faults_;
};

}  // namespace deepwood::test
