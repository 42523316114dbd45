#pragma once

#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "accel/offload/stopwatch.h"
#include "io/base/aligned_buffer.h"
#include "src/engine/offload_devices.h"
#include "src/engine/offload_finish.h"
#include "src/engine/offload_plan.h"

namespace deepwood {

// The device's fault, and not that of the rows, the file or the caller.
class DeviceFailure : public Error {
 public:
  using Error::Error;
};

template <class Function>
auto blaming_device(const Function& function) {
  try {
    return function();
  } catch (const Error& error) {
    throw DeviceFailure(error.kind(), error.what());
  }
}

// A model on a device, and what the host keeps to feed it. One job at a time.
class OffloadedModel {
 public:
  // What one thread needs. While the device works on one lane, the thread fills the other.
  struct Feeder {
    struct Station {
      AlignedBuffer own;  // if the lane has no staging to offer
      std::byte* staging = nullptr;
      std::unique_ptr<Lane> lane;
    };
    std::vector<Station> stations;
    std::optional<Finisher> finisher;
  };

  // Takes at most `host_room` of the context's budget, and if it `waits`, even from other holders.
  // Throws DeviceFailure if the model does not fit there or on the device.
  OffloadedModel(const CellStore& store, const Job& job, std::shared_ptr<OpenDevice> device,
                 const DeviceTerms& terms, size_t host_room, bool waits);

  const OffloadPlan& plan() const { return plan_; }
  const Program& program() const { return *program_; }
  const std::string& device_name() const { return device_->device->traits().name; }
  std::string_view placement() const;
  size_t terminal_count(size_t tree) const { return tables_[tree].count; }

  // Made on first use, since pinned memory is slow to get. Threads may ask for different ones.
  Feeder& feeder(size_t index);
  Feeder::Station& station(size_t feeder_index, size_t index);
  // After a job that was cut short.
  void drop_feeder(size_t index) { feeders_[index].reset(); }

 private:
  void add_trees(const Job& job);

  const CellStore& store_;
  std::shared_ptr<OpenDevice> device_;
  OffloadPlan plan_;
  Reservation host_memory_;
  Reservation device_memory_;
  std::vector<TerminalTable> tables_;
  std::unique_ptr<Program> program_;
  std::vector<std::unique_ptr<Feeder>> feeders_;
};

}  // namespace deepwood
