// A libdeepwood_cuda.so with the emulated GPU in it, for the tests of the program and the package.
#include <cstring>
#include <list>

#include "io/base/module.h"
#include "tests/cuda/emulated_gpu.h"

using deepwood::test::EmulatedCard;

namespace {

const deepwood::DeviceModule& prepared_module() {
  EmulatedCard& card = EmulatedCard::instance();
  if (const char* calls = std::getenv("EMULATED_CALLS")) card.calls_to_failure = std::atoll(calls);
  card.garbles = std::getenv("EMULATED_GARBLES") != nullptr;
  return deepwood::test::kEmulatedModule;
}

}  // namespace

DEEPWOOD_MODULE(prepared_module());

// A copy on the card, which lasts as long as the process.
extern "C" [[gnu::visibility("default")]] void* emulated_upload(const void* data, size_t bytes) {
  EmulatedCard& card = EmulatedCard::instance();
  static std::list<deepwood::gpu::Memory> kept;
  kept.push_back(card.allocate(deepwood::gpu::Place::kDevice, bytes));
  return std::memcpy(kept.back().get(), data, bytes);
}

extern "C" [[gnu::visibility("default")]] size_t emulated_fetched() {
  return EmulatedCard::instance().fetched;
}
