#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "accel/kernel.h"
#include "io/base/error.h"

// What a GPU or an FPGA offers the engine. A driver moves keys and walks trees. The engine cuts the
// trees that are too large, finishes their rows, adds leaves in order, and decides when to offload.
// Any failure is an Error whose message names the cause.
namespace deepwood {

// What a device gives back.
enum class Yield : uint8_t {
  kSums,       // it adds every tree, in order, as Kernel::accumulate does
  kTerminals,  // for each tree and row, the number of the leaf reached in the tree as it was added
};

// What a device is asked to hold. The schema outlives the program; the entries do not.
struct Placement {
  const Schema& schema;
  // `splits`, `depth`, `terms` and `set_codes` are upper bounds for the trees as they will be
  // added.
  std::span<const TreeEntry> trees;
  Yield yield = Yield::kTerminals;
  size_t memory = 0;      // on the device, for the trees and all lanes
  size_t chunk_rows = 0;  // the most that a lane will be given
  size_t lanes = 1;
};

// What a placement would take, worked out without touching the device.
struct Offer {
  std::string refusal;        // why it cannot be done, such as "they need 12M"; empty if it can
  std::string_view kernel;    // a literal, for statistics
  size_t device_memory = 0;   // of Placement::memory, what other models then cannot have
  size_t host_memory = 0;     // the most that the program and its lanes hold on the host
  size_t streamed_bytes = 0;  // of trees, sent again with every chunk
  double upload_bytes_per_row = 0;
  double download_bytes_per_row = 0;
  double kernel_seconds_per_row = 0;  // a forecast, which measurements scale
};

// The time that each stage took, as near as the device can tell.
struct StageTimes {
  double upload = 0;
  double kernel = 0;
  double download = 0;
};

// Rows as their caller holds them, for a device that makes its own keys.
struct RawRows {
  const void* data = nullptr;
  Precision type = Precision::kFloat32;
  size_t row_stride = 0;  // both count values
  size_t column_stride = 0;
  bool on_device = false;
};

// Rows to score. Its memory stays as it is until Lane::wait returns.
struct Batch {
  size_t rows = 0;
  KeyBlock keys;  // row after row
  RawRows raw;    // if `data` is set, instead of the keys; only if Program::reads allows
  Sums sums;      // for kSums: where each starts, and then its result
  bool starts_at_base = false;  // the sums start from Forest::base, so they need not be sent
};

struct Outcome {
  StageTimes times;
  uint64_t cycles = 0;      // of the device's clock, if it counts them
  bool needs_host = false;  // some raw row may be bad, so the results are void
};

// Scores one batch at a time, on one thread at a time. Lanes of a program run side by side.
class Lane {
 public:
  // Waits for a batch that is still running.
  virtual ~Lane() = default;

  // Memory that the device reaches fastest, aligned to 64, in which the engine builds batches.
  // Called at most once. Null: any will do.
  virtual std::byte* staging(size_t /*bytes*/) { return nullptr; }

  // Either of these may do the work; overlap needs `start` to return early.
  virtual void start(const Batch& batch) = 0;
  virtual Outcome wait() = 0;

  // For kTerminals, after `wait`: one tree's, a number for each row. The engine checks their range.
  virtual void terminals(size_t tree, std::span<uint32_t> out) const = 0;
};

// A model on a device. It outlives its lanes. Thread-safe once it is finished.
class Program {
 public:
  virtual ~Program() = default;

  // In the model's order. For kTerminals only `nodes`, `sets` and `covers` count: a leaf may stand
  // for a subtree that the CPU finishes. A tree may be a single leaf.
  virtual void add(const Tree& tree) = 0;
  virtual void finish() = 0;

  // At most Placement::lanes exist at once.
  virtual std::unique_ptr<Lane> make_lane() = 0;
  // Whether `count` such rows are best sent as they are.
  virtual bool reads(const RawRows& /*rows*/, size_t /*count*/) const { return false; }
};

struct DeviceTraits {
  std::string name;   // for people, such as "NVIDIA H100"
  size_t memory = 0;  // free for programs
  bool adds = false;  // whether it can yield kSums
  // Larger trees are cut to their hot tops. So are all, further, until the offer is no refusal.
  size_t max_tree_splits = SIZE_MAX;
  size_t max_tree_depth = SIZE_MAX;
  // How much of `max_tree_splits` a split takes; at least 1, which is what null gives.
  size_t (*split_cost)(const Tree&, const Node&) = nullptr;
  size_t chunk_rows = 4096;  // enough to keep it busy
  size_t lanes = 2;          // the most that help
};

// An open device. Thread-safe. It outlives its programs, of which several may exist at once. The
// engine neither uses nor destroys any of them in a forked child.
class Device {
 public:
  virtual ~Device() = default;

  virtual const DeviceTraits& traits() const = 0;
  virtual Offer offer(const Placement& placement) const = 0;
  // Only a placement that was not refused.
  virtual std::unique_ptr<Program> load(const Placement& placement) = 0;

  // Copies from the device's own memory, which rows that are `on_device` lie in.
  virtual void copy_to_host(void* /*to*/, const void* /*from*/, size_t /*bytes*/) const {
    fail(ErrorKind::kUnsupported, "{} holds no rows", traits().name);
  }
};

// Whether `auto` may choose a device.
enum class Standing : uint8_t {
  kSimulator,  // never
  kUntried,    // its driver has not run on hardware: only after `deepwood tune --allow-untried`
  kTried,      // after `deepwood tune`
};

// What a module gives to DEEPWOOD_MODULE. `--device NAME` loads libdeepwood_NAME.so, with '_' for
// '-': libdeepwood_cuda.so, libdeepwood_fpga.so, libdeepwood_fpga_sim.so.
struct DeviceModule {
  Standing standing;
  // Throws kUnsupported, saying what is missing, if there is no such device.
  std::unique_ptr<Device> (*open)();
};

}  // namespace deepwood
