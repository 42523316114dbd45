#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace deepwood {

enum class Route : uint8_t { kCpu, kDevice, kBoth };

// Sends each of one model's jobs the way that should end first, and corrects the forecasts by what
// jobs of that size really took. It reads no clock. One thread at a time.
class Router {
 public:
  struct Forecasts {
    std::array<double, 3> seconds;  // by Route; infinite if it is closed
    double setup_seconds = 0;       // still to pay, before the device's first use
  };

  // Set-up is paid once the time that it would have saved, on past jobs and on the rows announced,
  // covers it.
  Route choose(size_t rows, size_t rows_to_come, const Forecasts& forecasts);
  void observe(Route route, size_t rows, double forecast, double seconds);
  double expect(Route route, size_t rows, double forecast) const;
  // After set-up was paid or refused.
  void forget_regret() { regret_ = 0; }

 private:
  // Real time over forecast time. The median ignores a job that also built a kernel, or was paused.
  struct History {
    std::array<double, 3> ratios = {};
    uint64_t count = 0;
    uint64_t latest_job = 0;

    double ratio() const;
  };

  static size_t size_class(size_t rows);
  double ratio(Route route, size_t size) const;

  std::array<std::array<History, 33>, 3> histories_;  // by route, then by class of size
  uint64_t jobs_ = 0;
  double regret_ = 0;
  double credit_ = 0;  // seconds that may go to trying a route that seems slower
};

}  // namespace deepwood
