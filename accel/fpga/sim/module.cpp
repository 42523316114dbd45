// --device fpga-sim
#include "io/base/module.h"

#include <charconv>

#include "accel/fpga/host/driver.h"
#include "accel/fpga/sim/simulated_transport.h"
#include "io/base/environment.h"

namespace deepwood::fpga {
namespace {

constexpr uint32_t kMostStalls = 90;

std::unique_ptr<Device> open_simulated() {
  uint32_t percent = 0;
  if (const std::string text = environment_value("DEEPWOOD_FPGA_STALLS"); !text.empty()) {
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), percent);
    if (error != std::errc() || *end != '\0' || percent > kMostStalls) {
      fail(ErrorKind::kInvalidArgument, "DEEPWOOD_FPGA_STALLS must be a whole percentage up to {}",
           kMostStalls);
    }
  }
  return open_device(open_simulator(percent));
}

constexpr DeviceModule kSimulatorModule = {Standing::kSimulator, open_simulated};

}  // namespace
}  // namespace deepwood::fpga

DEEPWOOD_MODULE(deepwood::fpga::kSimulatorModule);
