// What Vitis and XRT expect of the kernel's registers, and what the host makes of its faults.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>

#include "accel/fpga/host/processor.h"
#include "accel/fpga/sim/board.h"
#include "accel/fpga/sim/simulated_transport.h"
#include "io/base/error.h"

namespace deepwood::fpga {
namespace {

constexpr uint32_t kIdle = 1U << map::CONTROL_IDLE;
constexpr uint32_t kDone = 1U << map::CONTROL_DONE | 1U << map::CONTROL_READY;

TEST(Control, ArgumentsReadBack) {
  Board board(50);
  for (uint32_t at = map::READ_NODES; at < map::REG_END; at += 4) {
    board.write_register(at, at * 0x01020304);
  }
  for (uint32_t at = map::READ_NODES; at < map::REG_END; at += 4) {
    EXPECT_EQ(board.read_register(at), at * 0x01020304);
  }
  EXPECT_EQ(board.read_register(map::REG_END), 0);
}

TEST(Control, ARunRaisesTheInterruptAndDoneClearsOnRead) {
  for (uint32_t seed = 1; seed <= 8; ++seed) {
    Board board(30, seed);
    std::array<uint32_t, map::REPORT_FIELDS> report{};
    board.attach(0, std::as_writable_bytes(std::span(report)));
    for (uint32_t at = map::READ_NODES; at < map::REG_END; at += 4) board.write_register(at, 0);
    board.write_register(map::REG_INTERRUPTS_ON, 1);
    board.write_register(map::REG_INTERRUPT_ENABLE, 1);
    EXPECT_EQ(board.read_register(map::REG_CONTROL), kIdle);
    EXPECT_FALSE(board.interrupt());

    board.write_register(map::REG_CONTROL, 1U << map::CONTROL_START);
    for (int i = 0; i < 10'000 && !board.interrupt(); ++i) board.read_register(map::REG_END);
    ASSERT_TRUE(board.interrupt());
    EXPECT_EQ(report[map::REPORT_VERSION], map::VERSION);
    EXPECT_EQ(board.read_register(map::REG_CONTROL), kIdle | kDone);
    EXPECT_EQ(board.read_register(map::REG_CONTROL), kIdle);
    EXPECT_EQ(board.read_register(map::REG_INTERRUPT_STATUS), 1);
    board.write_register(map::REG_INTERRUPT_STATUS, 1);
    EXPECT_FALSE(board.interrupt());
  }
}

TEST(Faults, BusErrorsAreReportedAndTheKernelGoesOn) {
  Processor processor(open_simulator(20));
  const uint32_t lanes = processor.shape().lanes;
  const auto nodes = processor.allocate(map::READ_NODES, kPageBytes);
  auto* halves = reinterpret_cast<uint16_t*>(nodes->host());
  for (uint32_t engine = 0; engine < lanes; ++engine, halves += kWordBytes / 2) {
    halves[map::NODE_LEFT / 16] = halves[map::NODE_RIGHT / 16] = 1U << map::CHILD_IS_LEAF | engine;
    halves[map::NODE_ENGINE / 16] = engine;
  }
  const Load load = {nodes.get(), 1, lanes};
  constexpr size_t kRows = 2 * kPageBytes;
  Workspace whole = processor.make_workspace(kRows * kWordBytes, kRows * lanes * 2);
  Workspace few_keys = processor.make_workspace(1, kRows * lanes * 2);
  Workspace few_leaves = processor.make_workspace(kRows * kWordBytes, 1);
  for (Workspace* too_small : {&few_keys, &few_leaves}) {
    processor.start(load, kRows, *too_small);
    EXPECT_THAT(
        [&] { processor.wait(*too_small); },
        ::testing::ThrowsMessage<Error>(::testing::HasSubstr("answered the kernel with an error")));
  }
  processor.start(load, kRows, whole);
  processor.wait(whole);
  EXPECT_EQ(reinterpret_cast<uint16_t*>(whole.leaves->host())[kRows * lanes - 1], lanes - 1);
}

}  // namespace
}  // namespace deepwood::fpga
