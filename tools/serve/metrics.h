#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <string>

// What the server counts. All of it is thread-safe.
namespace deepwood::serve {

class Registry;
struct RequestMemory;

using Count = std::atomic<uint64_t>;

struct Latencies {
  static constexpr std::array kBounds = {25e-6, 50e-6, 100e-6, 250e-6, 500e-6, 1e-3, 2.5e-3, 5e-3,
                                         0.01,  0.025, 0.05,   0.1,    0.25,   0.5,  1.0,    10.0};
  void add(double seconds);

  std::array<Count, kBounds.size() + 1> counts{};
  Count nanoseconds{0};
};

struct ModelCounters {
  Latencies latencies;  // of requests for predictions
  Count failures{0};    // of those
  Count rows{0};
  Count batches{0};
  Count loads{0};
  Count refusals{0};
};

struct ServerCounters {
  std::array<Count, 600> responses{};  // by status
  Count connections{0};
  Count queued{0};
};

// In Prometheus's text format.
std::string metrics_text(const Registry& registry, const ServerCounters& counters,
                         const RequestMemory& requests);

}  // namespace deepwood::serve
