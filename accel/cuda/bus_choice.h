#pragma once

#include <algorithm>
#include <cstddef>
#include <mutex>
#include <optional>

#include "accel/offload/device.h"

namespace deepwood::gpu {

// Whether rows cross the bus as keys, or as the ranks that the host makes of them. Ranks are tried
// once the bus is seen to set the pace, and kept if they are faster. Thread-safe.
class BusChoice {
 public:
  // `rankers` threads would share the ranking. `forced` leaves nothing to choose.
  BusChoice(size_t rankers, std::optional<bool> forced)
      : rankers_(static_cast<double>(rankers)),
        ranks_(forced.value_or(false)),
        settled_(forced.has_value()) {}

  bool sends_ranks() {
    const std::lock_guard lock(mutex_);
    return ranks_;
  }

  // `shrinks` is the bytes of the keys over those of their ranks.
  void saw_keys(size_t rows, const StageTimes& times, double shrinks) {
    const std::lock_guard lock(mutex_);
    if (settled_ || ranks_ || rows < kTellingRows) return;
    key_seconds_ = times.upload / static_cast<double>(rows);
    ranks_ = shrinks >= 2 && times.upload > times.kernel;
  }

  void saw_ranks(size_t rows, const StageTimes& times, double ranking_seconds) {
    const std::lock_guard lock(mutex_);
    if (settled_ || rows < kTellingRows) return;
    const double seconds = std::max(times.upload, ranking_seconds / rankers_);
    ranks_ = seconds < 0.8 * key_seconds_ * static_cast<double>(rows);
    settled_ = true;
  }

 private:
  static constexpr size_t kTellingRows = 4096;  // fewer show the bus's latency, and not its rate

  std::mutex mutex_;
  double rankers_;
  bool ranks_;
  bool settled_;
  double key_seconds_ = 0;  // for each row
};

}  // namespace deepwood::gpu
