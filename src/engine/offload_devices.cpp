#include "src/engine/offload_devices.h"

#include <algorithm>

#include "io/base/module.h"

namespace deepwood {

const DeviceModule& device_module(const std::string& name) {
  std::string module = name;
  std::ranges::replace(module, '-', '_');
  return load_module<DeviceModule>(module, "the device " + name);
}

Devices::Devices(const std::string& choice, size_t memory, const DeviceModule* driver)
    : named_(choice != "auto" && choice != "cpu"), memory_(memory), driver_(driver) {
  if (choice == "cpu") return;
  if (named_ && driver_ == nullptr) device_module(choice);
  try {
    candidates_ = read_tuning(tuning_path());
  } catch (const Error& error) {
    if (!named_) problem_ = error.what();
  }
  if (named_) {
    candidates_ = {{choice, candidates_[choice]}};
  } else {
    std::erase_if(candidates_,
                  [](const auto& tuned) { return tuned.first != "cuda" && tuned.first != "fpga"; });
  }
}

std::shared_ptr<OpenDevice> Devices::find(const std::string& name) {
  const std::lock_guard lock(mutex_);
  const auto found = open_.find({name, fork_generation()});
  return found == open_.end() ? nullptr : found->second;
}

std::shared_ptr<OpenDevice> Devices::open(const std::string& name) {
  if (auto found = find(name)) return found;
  const DeviceModule& module = driver_ != nullptr ? *driver_ : device_module(name);
  if (!named_ && module.standing == Standing::kSimulator) {
    fail(ErrorKind::kUnsupported, "{} is a simulator", name);
  }
  std::unique_ptr<Device> device = module.open();
  const size_t memory = std::min(device->traits().memory, memory_ != 0 ? memory_ : SIZE_MAX);
  const auto opened = own_in_this_process(new OpenDevice{std::move(device), Budget(memory)});
  const std::lock_guard lock(mutex_);
  return open_.try_emplace({name, fork_generation()}, opened).first->second;
}

}  // namespace deepwood
