#include "accel/fpga/host/processor.h"

#include <algorithm>
#include <cstring>
#include <random>
#include <utility>

#include "io/base/aligned_buffer.h"
#include "io/base/error.h"

namespace deepwood::fpga {
namespace {

// A bound for a step that shares its engine's pipeline with no other.
constexpr uint64_t kMostCyclesForAStep = 8;

}  // namespace

// Tickets start anywhere, so that a report left in memory by another process matches none.
Processor::Processor(std::unique_ptr<Transport> transport)
    : transport_(std::move(transport)), tickets_(std::random_device()()) {
  const std::unique_ptr<Buffer> no_nodes = allocate(map::READ_NODES, 0);
  Workspace workspace = make_workspace(0, 0);
  start({.nodes = no_nodes.get()}, 0, workspace);
  const Report report = wait_for_report(workspace);
  shape_ = {report[map::REPORT_GROUPS], report[map::REPORT_LANES], report[map::REPORT_NODES],
            report[map::REPORT_FEATURES]};
}

std::unique_ptr<Buffer> Processor::allocate(uint32_t offset, size_t bytes) {
  return transport_->allocate(offset, align_up(std::max<size_t>(bytes, 1), kPageBytes));
}

Workspace Processor::make_workspace(size_t key_bytes, size_t leaf_bytes) {
  return {allocate(map::READ_KEYS, key_bytes), allocate(map::WRITE_LEAVES, leaf_bytes),
          allocate(map::WRITE_REPORT, sizeof(Report))};
}

void Processor::start(const Load& load, size_t rows, Workspace& workspace) {
  const uint64_t key_words = uint64_t{rows} * load.row_words;
  const uint64_t beats = uint64_t{rows} * load.trees * load.groups;
  if (std::max(key_words, beats) > UINT32_MAX) {
    fail(ErrorKind::kInvalidArgument, "{} rows are too many for one run of the FPGA", rows);
  }
  workspace.ticket = ++tickets_;
  const Argument arguments[] = {
      {map::READ_NODES, 0, load.nodes},
      {map::READ_KEYS, 0, workspace.keys.get()},
      {map::WRITE_LEAVES, 0, workspace.leaves.get()},
      {map::WRITE_REPORT, 0, workspace.report.get()},
      {map::SCALAR_NODE_WORDS, load.node_words},
      {map::SCALAR_KEY_WORDS, static_cast<uint32_t>(key_words)},
      {map::SCALAR_LEAF_BEATS, static_cast<uint32_t>(beats)},
      {map::SCALAR_ROW_WORDS, load.row_words},
      {map::SCALAR_TREES, load.trees},
      {map::SCALAR_GROUPS, load.groups},
      {map::SCALAR_TICKET, workspace.ticket},
      {map::SCALAR_TAG_LOW, static_cast<uint32_t>(load.tag)},
      {map::SCALAR_TAG_HIGH, static_cast<uint32_t>(load.tag >> 32)},
  };
  const uint64_t walking = rows * shape_.nodes * kMostCyclesForAStep;
  workspace.running = transport_->start(arguments, load.node_words + key_words + beats + walking);
}

uint64_t Processor::wait(Workspace& workspace) const {
  const Report report = wait_for_report(workspace);
  return report[map::REPORT_CYCLES] | uint64_t{report[map::REPORT_CYCLES + 1]} << 32;
}

Processor::Report Processor::wait_for_report(Workspace& workspace) const {
  if (const std::unique_ptr<Running> running = std::move(workspace.running)) running->wait();
  Report report;
  workspace.report->download(sizeof(report));
  std::memcpy(report.data(), workspace.report->host(), sizeof(report));
  if (report[map::REPORT_TICKET] != workspace.ticket) {
    fail(ErrorKind::kIo, "{}: the kernel ended without writing its report", transport_->name());
  }
  if (report[map::REPORT_VERSION] != map::VERSION) {
    fail(ErrorKind::kUnsupported, "{}: the kernel has version {:#x}, not {:#x}; build it again",
         transport_->name(), report[map::REPORT_VERSION], map::VERSION);
  }
  if (report[map::REPORT_BUS_ERROR] != 0) {
    fail(ErrorKind::kIo, "{}: the device's memory answered the kernel with an error",
         transport_->name());
  }
  return report;
}

}  // namespace deepwood::fpga
