#include "accel/fpga/sim/board.h"

#include <Vforest.h>

#include <array>
#include <bit>
#include <cstring>
#include <deque>
#include <map>
#include <random>
#include <utility>

#include "forest_map.h"
#include "io/base/error.h"

namespace deepwood::fpga {
namespace {

constexpr uint64_t kAxiPage = 4096;
constexpr uint8_t kIncrementing = 1;
constexpr uint8_t kDecodeError = 3;
constexpr int kRandomStart = 2;  // for VerilatedContext::randReset

void require(bool holds, const char* rule) {
  if (!holds) fail(ErrorKind::kIo, "the simulated kernel breaks a rule: {}", rule);
}

// Stalls come singly, and now and then for long enough to fill every queue.
class Stalls {
 public:
  Stalls(uint32_t percent, uint32_t seed) : percent_(percent), random_(seed) {}

  bool passes() {
    if (percent_ == 0) return true;
    if (pause_ == 0 && random_() % 100'000 < percent_) pause_ = random_() % 800;
    if (pause_ == 0) return random_() % 100 >= percent_;
    --pause_;
    return false;
  }

 private:
  uint32_t percent_;
  std::minstd_rand random_;
  uint32_t pause_ = 0;
};

// Checks that what the kernel offers on a channel stays as it is until it is taken.
template <class Payload>
class Steady {
 public:
  // Whether it is taken in this clock.
  bool taken(bool valid, bool ready, const Payload& payload) {
    require(!waiting_ || (valid && payload == last_), "an offer must stand until it is taken");
    waiting_ = valid && !ready;
    if (waiting_) last_ = payload;
    return valid && ready;
  }

 private:
  bool waiting_ = false;
  Payload last_{};
};

struct Burst {
  uint64_t address;
  size_t beats;
  uint64_t due = 0;
  uint8_t response = 0;
};

Burst checked_burst(uint64_t address, uint8_t length, uint8_t size, uint8_t type, size_t bytes) {
  require(type == kIncrementing && size_t{1} << size == bytes && address % bytes == 0,
          "bursts are of whole, consecutive beats");
  const size_t beats = length + size_t{1};
  require(address % kAxiPage + beats * bytes <= kAxiPage, "a burst stays within 4 KiB");
  return {address, beats};
}

}  // namespace

struct Board::State {
  static constexpr size_t kReadBytes = sizeof(Vforest::m_axi_read_rdata);
  static constexpr size_t kWriteBytes = sizeof(Vforest::m_axi_write_wdata);
  using Beat = std::pair<std::array<std::byte, kWriteBytes>, bool>;  // and whether it is the last

  State(uint32_t percent, uint32_t seed)
      : stalls{{{percent, 6 * seed},
                {percent, 6 * seed + 1},
                {percent, 6 * seed + 2},
                {percent, 6 * seed + 3},
                {percent, 6 * seed + 4},
                {percent, 6 * seed + 5}}} {
    context.randReset(kRandomStart);
    context.randSeed(static_cast<int>(seed));
    context.threads(1);
    Verilated::threadContextp(&context);
    kernel = std::make_unique<Vforest>(&context);
    Vforest& k = *kernel;
    k.s_axi_control_awvalid = k.s_axi_control_wvalid = k.s_axi_control_arvalid = 0;
    k.s_axi_control_bready = k.s_axi_control_rready = 0;
    k.m_axi_read_arready = k.m_axi_read_rvalid = 0;
    k.m_axi_write_awready = k.m_axi_write_wready = k.m_axi_write_bvalid = 0;
    k.ap_rst_n = 0;
    for (int i = 0; i < 16; ++i) edge();
    k.ap_rst_n = 1;
    edge();
  }

  void edge() {
    kernel->ap_clk = 0;
    kernel->eval();
    kernel->ap_clk = 1;
    kernel->eval();
    ++now;
  }

  std::byte* find(uint64_t address, size_t bytes) {
    auto region = regions.upper_bound(address);
    if (region == regions.begin()) return nullptr;
    const uint64_t offset = address - (--region)->first;
    return offset + bytes <= region->second.size() ? region->second.data() + offset : nullptr;
  }

  // AXI lets no output follow an input within a clock, so those before the edge are those at it.
  void tick() {
    const bool data_taken = serve_reads();
    const bool response_taken = serve_writes();
    edge();
    if (data_taken) kernel->m_axi_read_rvalid = 0;
    if (response_taken) kernel->m_axi_write_bvalid = 0;
  }

  bool serve_reads() {
    Vforest& k = *kernel;
    if (k.m_axi_read_rvalid == 0 && !reads.empty() && reads[0].due <= now && stalls[0].passes()) {
      const std::byte* data = find(reads[0].address, kReadBytes);
      if (data != nullptr) std::memcpy(&k.m_axi_read_rdata, data, kReadBytes);
      k.m_axi_read_rresp = data != nullptr ? 0 : kDecodeError;
      k.m_axi_read_rlast = reads[0].beats == 1;
      k.m_axi_read_rvalid = 1;
      reads[0].address += kReadBytes;
      if (--reads[0].beats == 0) reads.pop_front();
    }
    k.m_axi_read_arready = stalls[1].passes();
    if (read_address.taken(k.m_axi_read_arvalid, k.m_axi_read_arready,
                           {k.m_axi_read_araddr, k.m_axi_read_arlen})) {
      reads.push_back(checked_burst(k.m_axi_read_araddr, k.m_axi_read_arlen, k.m_axi_read_arsize,
                                    k.m_axi_read_arburst, kReadBytes));
      reads.back().due = now + kMemoryLatency;
    }
    return k.m_axi_read_rready != 0;
  }

  bool serve_writes() {
    Vforest& k = *kernel;
    if (k.m_axi_write_bvalid == 0 && !written.empty() && written[0].due <= now &&
        stalls[2].passes()) {
      k.m_axi_write_bvalid = 1;
      k.m_axi_write_bresp = written[0].response;
      written.pop_front();
    }
    k.m_axi_write_awready = stalls[3].passes();
    if (write_address.taken(k.m_axi_write_awvalid, k.m_axi_write_awready,
                            {k.m_axi_write_awaddr, k.m_axi_write_awlen})) {
      writes.push_back(checked_burst(k.m_axi_write_awaddr, k.m_axi_write_awlen,
                                     k.m_axi_write_awsize, k.m_axi_write_awburst, kWriteBytes));
    }
    k.m_axi_write_wready = stalls[4].passes();
    Beat beat = {{}, k.m_axi_write_wlast != 0};
    std::memcpy(beat.first.data(), &k.m_axi_write_wdata, kWriteBytes);
    if (write_data.taken(k.m_axi_write_wvalid, k.m_axi_write_wready, beat)) {
      require(std::popcount(k.m_axi_write_wstrb) == kWriteBytes, "every byte is written");
      beats.push_back(beat);
    }
    for (; !beats.empty() && !writes.empty(); beats.pop_front()) store(beats[0], writes[0]);
    return k.m_axi_write_bready != 0;
  }

  void store(const Beat& beat, Burst& burst) {
    require(beat.second == (burst.beats == 1), "WLAST marks a burst's last beat");
    if (std::byte* data = find(burst.address, kWriteBytes)) {
      std::memcpy(data, beat.first.data(), kWriteBytes);
    } else {
      burst.response = kDecodeError;
    }
    burst.address += kWriteBytes;
    if (--burst.beats > 0) return;
    burst.due = now + kMemoryLatency;
    written.push_back(burst);
    writes.pop_front();
  }

  // The host's side of one transfer on a channel of the control port.
  struct Handshake {
    uint8_t& ours;
    const uint8_t& theirs;
    bool done = false;
  };
  template <size_t N>
  void shake(std::array<Handshake, N> channels) {
    for (size_t left = N, clocks = 0; left > 0; ++clocks) {
      require(clocks < 1'000'000, "the control port answers");
      for (Handshake& channel : channels) {
        if (!channel.done && channel.ours == 0) channel.ours = stalls[5].passes();
        if (channel.ours != 0 && channel.theirs != 0) {
          channel.done = true;
          --left;
        }
      }
      control_data = kernel->s_axi_control_rdata;
      tick();
      for (Handshake& channel : channels) channel.ours = channel.done ? 0 : channel.ours;
    }
  }

  VerilatedContext context;
  std::unique_ptr<Vforest> kernel;
  uint64_t now = 0;
  std::array<Stalls, 6> stalls;
  std::map<uint64_t, std::span<std::byte>> regions;
  Steady<std::pair<uint64_t, uint8_t>> read_address, write_address;
  Steady<Beat> write_data;
  std::deque<Burst> reads, writes, written;
  std::deque<Beat> beats;  // data may come before its address
  uint32_t control_data = 0;
};

Board::Board(uint32_t stall_percent, uint32_t seed)
    : state_(std::make_unique<State>(stall_percent, seed)) {}

Board::~Board() { Verilated::threadContextp(&state_->context); }

void Board::attach(uint64_t address, std::span<std::byte> memory) {
  state_->regions[address] = memory;
}

void Board::detach_all() { state_->regions.clear(); }

void Board::write_register(uint32_t offset, uint32_t value) {
  Vforest& k = *state_->kernel;
  k.s_axi_control_awaddr = offset;
  k.s_axi_control_wdata = value;
  k.s_axi_control_wstrb = 0xf;
  state_->shake<2>({{{k.s_axi_control_awvalid, k.s_axi_control_awready},
                     {k.s_axi_control_wvalid, k.s_axi_control_wready}}});
  state_->shake<1>({{{k.s_axi_control_bready, k.s_axi_control_bvalid}}});
}

uint32_t Board::read_register(uint32_t offset) {
  Vforest& k = *state_->kernel;
  k.s_axi_control_araddr = offset;
  state_->shake<1>({{{k.s_axi_control_arvalid, k.s_axi_control_arready}}});
  state_->shake<1>({{{k.s_axi_control_rready, k.s_axi_control_rvalid}}});
  return state_->control_data;
}

bool Board::interrupt() const { return state_->kernel->__SYM__interrupt != 0; }

void Board::run(uint64_t most_cycles) {
  State& s = *state_;
  write_register(map::REG_CONTROL, 1U << map::CONTROL_START);
  for (uint64_t working = 0; (read_register(map::REG_CONTROL) >> map::CONTROL_DONE & 1) == 0;) {
    require(working < most_cycles + 100'000, "a run ends");
    for (int i = 0; i < 64; ++i) {
      const Vforest& k = *s.kernel;
      const bool held_up = !s.reads.empty() || !s.written.empty() || k.m_axi_read_arvalid != 0 ||
                           k.m_axi_write_awvalid != 0 || k.m_axi_write_wvalid != 0;
      working += held_up ? 0 : 1;
      s.tick();
    }
  }
  require(s.reads.empty() && s.writes.empty() && s.written.empty() && s.beats.empty(),
          "no burst outlasts its run");
}

}  // namespace deepwood::fpga
