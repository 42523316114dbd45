// A card for XRT's "noop" emulation, which does everything but move data and compute. Preloaded,
// this lets each of three calls run in the real XRT, and then does the card's part on a Board.
//
// The card's memory is apart from the host's, so a copy that the driver leaves out is noticed.
#include <dlfcn.h>
#include <xrt/xrt_bo.h>
#include <xrt/xrt_kernel.h>

#include <cstring>
#include <map>
#include <mutex>
#include <vector>

#include "accel/fpga/sim/board.h"
#include "forest_map.h"

namespace {

namespace map = deepwood::fpga::map;

struct Card {
  struct Memory {
    xrt::bo owner;  // kept, so that no later buffer is taken for it
    uint64_t address = 0;
    std::vector<std::byte> bytes;
  };

  // XRT's emulation gives all buffers one address.
  Memory& memory_of(const xrt::bo& buffer) {
    Memory& memory = memories[buffer.get_handle().get()];
    if (memory.address == 0) {
      memory = {buffer, memories.size() << 32, std::vector(buffer.size(), std::byte{0xa5})};
      board.attach(memory.address, memory.bytes);
    }
    return memory;
  }

  std::mutex mutex;
  deepwood::fpga::Board board{25};
  std::map<const void*, Memory> memories;
};

Card& card() {
  static Card* only = new Card;  // XRT is gone before a destructor here would run
  return *only;
}

template <class... Arguments>
void call_real(const char* symbol, Arguments... arguments) {
  reinterpret_cast<void (*)(Arguments...)>(dlsym(RTLD_NEXT, symbol))(arguments...);
}

}  // namespace

[[gnu::visibility("default")]] void xrt::bo::sync(xclBOSyncDirection direction, size_t size,
                                                  size_t offset) {
  call_real("_ZN3xrt2bo4syncE18xclBOSyncDirectionmm", this, direction, size, offset);
  const std::lock_guard lock(card().mutex);
  std::byte* device = card().memory_of(*this).bytes.data() + offset;
  std::byte* host = map<std::byte*>() + offset;
  if (direction == XCL_BO_SYNC_BO_TO_DEVICE) {
    std::memcpy(device, host, size);
  } else {
    std::memcpy(host, device, size);
  }
}

[[gnu::visibility("default")]] void xrt::run::set_arg_at_index(int index, const xrt::bo& buffer) {
  call_real("_ZN3xrt3run16set_arg_at_indexEiRKNS_2boE", this, index, &buffer);
  const std::lock_guard lock(card().mutex);
  set_arg_at_index(index, &card().memory_of(buffer).address, sizeof(uint64_t));
}

// The registers come from the packet that XRT would send to a card's scheduler.
[[gnu::visibility("default")]] void xrt::run::start() {
  call_real("_ZN3xrt3run5startEv", this);
  const std::lock_guard lock(card().mutex);
  const auto* packet = reinterpret_cast<const ert_start_kernel_cmd*>(get_ert_packet());
  const uint32_t* registers = packet->data + packet->extra_cu_masks;
  for (uint32_t at = map::READ_NODES; at < map::REG_END; at += 4) {
    card().board.write_register(at, registers[at / 4]);
  }
  card().board.run(UINT32_MAX);
}
