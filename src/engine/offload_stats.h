#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "accel/offload/costs.h"

namespace deepwood {

enum class Stage : uint8_t { kOpen, kLoad, kKeys, kUpload, kKernel, kDownload, kFinish, kCount };
inline constexpr std::array<std::string_view, static_cast<size_t>(Stage::kCount)> kStageNames = {
    "open", "load", "keys", "upload", "kernel", "download", "finish"};

// What devices did for a model. Stages overlap, and each is summed over threads and lanes.
struct DeviceWork {
  uint64_t rows = 0;
  uint64_t cycles = 0;
  std::array<double, kStageNames.size()> seconds = {};

  double& operator[](Stage stage) { return seconds[static_cast<size_t>(stage)]; }
  void operator+=(const DeviceWork& more) {
    rows += more.rows;
    cycles += more.cycles;
    for (size_t stage = 0; stage < seconds.size(); ++stage) seconds[stage] += more.seconds[stage];
  }
};

struct OffloadStats {
  DeviceWork work;
  std::string error;  // why `auto` gave a device up
  // The rest are empty until the model has been loaded on a device.
  std::string device;    // such as "cuda"
  std::string hardware;  // such as "NVIDIA H100"
  std::string kernel;
  std::string placement;  // "resident", "streamed" or "hot tops"
  Demand demand;
};

}  // namespace deepwood
