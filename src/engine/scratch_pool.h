#pragma once

#include <array>
#include <memory>

#include "io/base/aligned_buffer.h"
#include "io/base/budget.h"
#include "io/base/fork.h"

namespace deepwood {

// Keeps a few calls' scratch for the next calls, since fresh pages cost more than scoring a few
// hundred rows does. The budget takes them back before anything else. Thread-safe.
class ScratchPool {
 public:
  explicit ScratchPool(Budget& budget);

  // The caller has reserved `size`. The bytes are initialised, to anything.
  AlignedBuffer take(size_t size);
  void give_back(AlignedBuffer buffer);

 private:
  struct Idle {
    Reservation memory;
    AlignedBuffer buffer;
  };

  Budget& budget_;
  ForkSafeMutex mutex_;
  std::array<Idle, 8> idle_;
  size_t oldest_ = 0;
  std::shared_ptr<void> reclaimer_;  // last, so that it goes first
};

}  // namespace deepwood
