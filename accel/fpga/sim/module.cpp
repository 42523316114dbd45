// --device fpga-sim
#include "io/base/module.h"

#include <charconv>
#include <cstdlib>
#include <string_view>

#include "accel/fpga/host/driver.h"
#include "accel/fpga/sim/simulated_transport.h"

namespace deepwood::fpga {
namespace {

constexpr uint32_t kMostStalls = 90;

std::unique_ptr<Device> open_simulated() {
  uint32_t percent = 0;
  if (const char* given = secure_getenv("DEEPWOOD_FPGA_STALLS"); given != nullptr) {
    const std::string_view text = given;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), percent);
    if (!text.empty() && (error != std::errc() || end != text.end() || percent > kMostStalls)) {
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
