#include "accel/offload/router.h"

#include <algorithm>
#include <bit>

namespace deepwood {
namespace {

constexpr double kTrialShare = 0.02;  // of all time
constexpr uint64_t kJobsBetweenTrials = 8;
constexpr double kDoubt = 1.25;  // set-up cannot be taken back, and rests on forecasts alone

}  // namespace

double Router::History::ratio() const {
  const auto [low, high] = std::minmax(ratios[0], ratios[1]);
  return count < 3 ? low : std::clamp(ratios[2], low, high);
}

size_t Router::size_class(size_t rows) { return std::bit_width(rows) / 2; }

double Router::ratio(Route route, size_t size) const {
  const auto& histories = histories_[static_cast<size_t>(route)];
  for (const size_t near : {size, size + 1, size - 1}) {
    if (near < histories.size() && histories[near].count > 0) return histories[near].ratio();
  }
  return 1;
}

double Router::expect(Route route, size_t rows, double forecast) const {
  return forecast * ratio(route, size_class(rows));
}

Route Router::choose(size_t rows, size_t rows_to_come, const Forecasts& forecasts) {
  std::array<double, 3> expected = {};
  for (size_t route = 0; route < expected.size(); ++route) {
    expected[route] = expect(static_cast<Route>(route), rows, forecasts.seconds[route]);
  }
  const size_t best = std::ranges::min_element(expected) - expected.begin();
  if (forecasts.setup_seconds > 0) {
    const double gain = expected[static_cast<size_t>(Route::kCpu)] - kDoubt * expected[best];
    if (gain <= 0) return Route::kCpu;
    regret_ += gain;
    const double to_come = gain * static_cast<double>(rows_to_come) / static_cast<double>(rows);
    return regret_ + to_come >= forecasts.setup_seconds ? static_cast<Route>(best) : Route::kCpu;
  }
  // A route that was slow once would otherwise never be seen to recover.
  size_t chosen = best;
  uint64_t longest = kJobsBetweenTrials;
  for (size_t route = 0; route < expected.size(); ++route) {
    const uint64_t idle = jobs_ - histories_[route][size_class(rows)].latest_job;
    if (route == best || idle < longest || expected[route] - expected[best] > credit_) continue;
    chosen = route;
    longest = idle;
  }
  credit_ -= expected[chosen] - expected[best];
  return static_cast<Route>(chosen);
}

void Router::observe(Route route, size_t rows, double forecast, double seconds) {
  const size_t size = size_class(rows);
  History& history = histories_[static_cast<size_t>(route)][size];
  if (history.count == 0) {
    history.ratios[0] = ratio(route, size);
    history.count = 1;
  }
  history.ratios[history.count++ % 3] = seconds / forecast;
  history.latest_job = ++jobs_;
  credit_ += kTrialShare * std::min(seconds, expect(route, rows, forecast));
}

}  // namespace deepwood
