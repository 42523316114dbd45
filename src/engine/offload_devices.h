#pragma once

#include <array>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "accel/offload/costs.h"
#include "accel/offload/device.h"
#include "io/base/budget.h"
#include "io/base/fork.h"

namespace deepwood {

// In the order of the C API's constants.
inline constexpr std::array<std::string_view, 5> kDeviceNames = {"auto", "cpu", "cuda", "fpga",
                                                                 "fpga-sim"};

// Throws kUnsupported, saying what is missing.
const DeviceModule& device_module(const std::string& name);

// A device, with the memory on it that a context's models share.
struct OpenDevice {
  std::unique_ptr<Device> device;
  Budget memory;
};

#ifdef DEEPWOOD_EMBEDDED
struct Devices {
  Devices(const std::string& choice, size_t /*memory*/, const DeviceModule* /*driver*/) {
    if (choice == "auto" || choice == "cpu") return;
    fail(ErrorKind::kUnsupported, "the predict-only build has no device {}", choice);
  }
};
#else
// The devices that a context may use. None is opened before a job needs it. Thread-safe; a forked
// child opens its own.
class Devices {
 public:
  // Throws kUnsupported if `choice` names a device whose module is not installed. `driver`, if set,
  // stands in for every module.
  Devices(const std::string& choice, size_t memory, const DeviceModule* driver);

  // Whether every job goes to the one candidate, and its failures end the job.
  bool is_named() const { return named_; }
  // The named device; for `auto`, those that were tuned; for `cpu`, none.
  const Tuning& candidates() const { return candidates_; }
  // Why the tuning could not be read, if it could not.
  const std::string& problem() const { return problem_; }

  // Null unless it is open.
  std::shared_ptr<OpenDevice> find(const std::string& name);
  std::shared_ptr<OpenDevice> open(const std::string& name);

 private:
  bool named_;
  size_t memory_;
  const DeviceModule* driver_;
  Tuning candidates_;
  std::string problem_;
  ForkSafeMutex mutex_;
  std::map<std::pair<std::string, uint32_t>, std::shared_ptr<OpenDevice> > open_;  // and by process
};
#endif

// Owns what lives on a device. A forked child lets it be, since it is the parent's.
template <class T>
std::shared_ptr<T> own_in_this_process(T* object) {
  return {object, [generation = fork_generation()](T* owned) {
            if (generation == fork_generation()) delete owned;
          }};
}

}  // namespace deepwood
