#pragma once

#include <array>

#include "io/block_source.h"

namespace deepwood {

// A queue that carries out its oldest read when it is waited for.
class SerialQueue : public ReadQueue {
 public:
  size_t depth() const final { return reads_.size(); }

  void submit(std::span<const Read> reads) final {
    for (const Read& read : reads) {
      reads_[submitted_++ % reads_.size()] = read;
      announce(read);
    }
  }

  uint64_t wait() final {
    const Read& read = reads_[finished_++ % reads_.size()];
    carry_out(read);
    return read.tag;
  }

 private:
  virtual void announce(const Read& /*read*/) {}
  virtual void carry_out(const Read& read) = 0;

  std::array<Read, kMaxQueueDepth> reads_;
  size_t submitted_ = 0;
  size_t finished_ = 0;
};

}  // namespace deepwood
