#pragma once

#include <cstddef>
#include <map>
#include <string>

// The cost model: set-up, then transfers, kernels and the host's share, which overlap.
namespace deepwood {

// What `deepwood tune` measures of one device on this host. The defaults only serve to lay a model
// out on a device that was asked for by name.
struct DeviceTerms {
  double open_seconds = 0.3;
  double load_seconds_per_split = 50e-9;
  double call_seconds = 30e-6;
  double upload_rate = 1e10;  // bytes a second
  double download_rate = 1e10;
  double step_seconds = 5e-12;  // of a row through a split; for use before the device is open
  double kernel_factor = 1;     // measured time over the device's forecast
  double cpu_factor = 1;        // the same, of the CPU's kernels

  bool operator==(const DeviceTerms&) const = default;
};

// What a model on a device asks for each row, and for each chunk.
struct Demand {
  double upload_bytes = 0;
  double download_bytes = 0;
  double kernel_seconds = 0;
  double host_seconds = 0;  // of one thread
  double chunk_upload_bytes = 0;
  double chunk_host_seconds = 0;
  size_t chunk_rows = 1;  // at most
  size_t feeders = 1;     // the threads that can share the host's work

  // Rows in each chunk of a job. Several chunks overlap, but each repeats some work.
  size_t rows_at_once(size_t rows) const;
};

double device_seconds(const DeviceTerms& terms, const Demand& demand, size_t rows);

// CPU and device together, on `threads` threads that alone would take `cpu_seconds`.
struct SharedWork {
  size_t feeders = 0;  // 0 if there is nothing to share
  double cpu_share = 0;
  double seconds = 0;
};
SharedWork share_work(const DeviceTerms& terms, const Demand& demand, size_t rows,
                      double cpu_seconds, size_t threads);

// The terms of the devices that `auto` may use, by name.
using Tuning = std::map<std::string, DeviceTerms>;

// DEEPWOOD_TUNING, or else deepwood/tuning in the user's configuration folder; empty without one.
std::string tuning_path();
// Empty if the file cannot be opened. Throws kIo if it is malformed.
Tuning read_tuning(const std::string& path);
void write_tuning(const std::string& path, const Tuning& tuning);

}  // namespace deepwood
