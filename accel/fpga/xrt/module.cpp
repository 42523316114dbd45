// --device fpga
#include "io/base/module.h"

#include <xrt/xrt_bo.h>
#include <xrt/xrt_device.h>
#include <xrt/xrt_kernel.h>

#include <algorithm>
#include <chrono>
#include <map>
#include <string>
#include <utility>

#include "accel/fpga/host/driver.h"
#include "forest_map.h"
#include "io/base/environment.h"

namespace deepwood::fpga {
namespace {

constexpr const char* kKernelName = "deepwood_forest";
// A run is given up after the time that a very slow clock would need, and time to queue.
constexpr uint64_t kSlowestCyclesPerMillisecond = 10'000;
constexpr std::chrono::seconds kQueueing{60};

// XRT reports everything by exceptions of the standard types.
template <class Function>
auto attempt(ErrorKind kind, std::string_view what, const Function& function) {
  try {
    return function();
  } catch (const Error&) {
    throw;
  } catch (const std::exception& error) {
    fail(kind, "XRT cannot {}: {}", what, error.what());
  }
}

class XrtBuffer final : public Buffer {
 public:
  explicit XrtBuffer(xrt::bo made) : object(std::move(made)), host_(object.map<std::byte*>()) {}

  std::byte* host() override { return host_; }
  void upload(size_t bytes) override { move(XCL_BO_SYNC_BO_TO_DEVICE, bytes); }
  void download(size_t bytes) override { move(XCL_BO_SYNC_BO_FROM_DEVICE, bytes); }

  xrt::bo object;

 private:
  void move(xclBOSyncDirection direction, size_t bytes) {
    attempt(ErrorKind::kIo, "copy to or from the card", [&] { object.sync(direction, bytes, 0); });
  }

  std::byte* host_;
};

class XrtRun final : public Running {
 public:
  XrtRun(xrt::run started, std::chrono::milliseconds patience)
      : run_(std::move(started)), patience_(patience) {}
  ~XrtRun() override {
    try {
      if (run_) XrtRun::wait();
    } catch (const Error&) {  // nobody wants its results
    }
  }

  void wait() override {
    xrt::run run = std::exchange(run_, {});
    attempt(ErrorKind::kIo, "finish the kernel's run", [&] {
      const ert_cmd_state state = run.wait(patience_);
      if (state == ERT_CMD_STATE_COMPLETED) return;
      if (state != ERT_CMD_STATE_TIMEOUT) {
        fail(ErrorKind::kIo, "the FPGA's kernel ended in XRT's state {}", static_cast<int>(state));
      }
      run.abort();
      fail(ErrorKind::kIo, "the FPGA's kernel did not finish within {} ms", patience_.count());
    });
  }

 private:
  xrt::run run_;
  std::chrono::milliseconds patience_;
};

class XrtTransport final : public Transport {
 public:
  XrtTransport(const std::string& card, const std::string& path) : name_("FPGA card " + card) {
    constexpr ErrorKind kKind = ErrorKind::kUnsupported;
    const auto image = attempt(kKind, "read " + path, [&] { return xrt::xclbin(path); });
    const xrt::xclbin::kernel described = image.get_kernel(kKernelName);
    if (!described) fail(kKind, "{} has no kernel named {}", path, kKernelName);
    for (const xrt::xclbin::arg& argument : described.get_args()) {
      indices_[argument.get_offset()] = static_cast<int>(argument.get_index());
      // XRT lists a group of banks beside its members. Both masters are taken to reach as much.
      if (argument.get_offset() != map::READ_NODES) continue;
      for (const auto& bank : argument.get_mems()) {
        memory_ = std::max<size_t>(memory_, bank.get_size_kb() << 10);
      }
    }
    device_ = attempt(kKind, "open " + name_, [&] { return xrt::device(card); });
    kernel_ = attempt(kKind, fmt::format("load {} into {}", path, name_), [&] {
      return xrt::kernel(device_, device_.load_xclbin(image), kKernelName);
    });
  }

  std::string name() const override { return name_; }
  size_t memory() const override { return memory_; }

  std::unique_ptr<Buffer> allocate(uint32_t offset, size_t bytes) override {
    return attempt(ErrorKind::kIo, fmt::format("allocate {} bytes on {}", bytes, name_), [&] {
      return std::make_unique<XrtBuffer>(xrt::bo(device_, bytes, kernel_.group_id(index(offset))));
    });
  }

  // XRT queues the runs of all threads and processes.
  std::unique_ptr<Running> start(std::span<const Argument> arguments,
                                 uint64_t most_cycles) override {
    return attempt(ErrorKind::kIo, "start the kernel", [&] {
      xrt::run run(kernel_);
      for (const Argument& argument : arguments) {
        if (const auto* buffer = static_cast<const XrtBuffer*>(argument.buffer)) {
          run.set_arg(index(argument.offset), buffer->object);
        } else {
          run.set_arg(index(argument.offset), argument.value);
        }
      }
      run.start();
      const std::chrono::milliseconds working(most_cycles / kSlowestCyclesPerMillisecond);
      return std::make_unique<XrtRun>(std::move(run), working + kQueueing);
    });
  }

 private:
  int index(uint32_t offset) const {
    const auto found = indices_.find(offset);
    if (found == indices_.end()) {
      fail(ErrorKind::kUnsupported, "{}: the kernel has no argument at {:#x}; build it again",
           name_, offset);
    }
    return found->second;
  }

  std::string name_;
  size_t memory_ = 0;
  std::map<uint64_t, int> indices_;  // of the arguments, by offset
  xrt::device device_;
  xrt::kernel kernel_;
};

std::unique_ptr<Device> open_card() {
  const std::string path = environment_value("DEEPWOOD_XCLBIN");
  if (path.empty()) {
    fail(ErrorKind::kUnsupported,
         "the FPGA needs a bitstream: set DEEPWOOD_XCLBIN to a build of {}.xclbin", kKernelName);
  }
  const std::string card = environment_value("DEEPWOOD_FPGA_CARD");
  return open_device(std::make_unique<XrtTransport>(card.empty() ? "0" : card, path));
}

constexpr DeviceModule kCardModule = {Standing::kUntried, open_card};

}  // namespace
}  // namespace deepwood::fpga

DEEPWOOD_MODULE(deepwood::fpga::kCardModule);
