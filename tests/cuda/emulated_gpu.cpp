#include "tests/cuda/emulated_gpu.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <new>
#include <stdexcept>
#include <utility>
#include <vector>

namespace deepwood::test {
namespace {

using gpu::Place;

constexpr int kPoison = 0xA5;
constexpr std::align_val_t kCardAlignment{256};

void insist(bool holds, const char* rule) {
  if (!holds) throw std::logic_error(rule);
}

void raise_to(std::atomic<size_t>& peak, size_t value) {
  for (size_t seen = peak; seen < value && !peak.compare_exchange_weak(seen, value);) {
  }
}

class EmulatedStream final : public gpu::Stream {
 public:
  explicit EmulatedStream(EmulatedCard& card) : card_(card) {}
  ~EmulatedStream() override { drain(); }

  void copy(const gpu::Copy& copy) override {
    insist(copy.bytes > 0 && copy.count > 0, "an empty copy");
    insist(copy.count == 1 || copy.bytes <= std::min(copy.to_pitch, copy.from_pitch),
           "a copy wider than its pitch");
    direction(copy);
    enqueue([this, copy] {
      const bool up = direction(copy) == Place::kDevice;  // again: the memory may have been freed
      for (size_t i = 0; i < copy.count; ++i) {
        void* to = static_cast<std::byte*>(copy.to) + i * copy.to_pitch;
        std::memcpy(to, static_cast<const std::byte*>(copy.from) + i * copy.from_pitch, copy.bytes);
        if (!up && card_.garbles) std::memset(to, 0x7E, copy.bytes);
      }
      if (up) card_.uploaded += copy.bytes * copy.count;
      clock_ += static_cast<double>(copy.bytes * copy.count) / card_.settings.bus_rate;
    });
  }

  void launch(const gpu::AnyKernel& kernel) override {
    const auto [blocks, shared] = std::visit(
        [](const auto& work) { return std::pair(work.blocks(), work.shared_bytes()); }, kernel);
    insist(blocks > 0 && blocks <= INT32_MAX, "a grid of an impossible size");
    insist(shared <= card_.settings.shared_memory, "too much shared memory");
    enqueue([this, kernel] {
      card_.kernels_run |= 1U << kernel.index();
      std::visit([this](const auto& work) { run(work); }, kernel);
    });
  }

  void mark(size_t index) override {
    enqueue([this, index] { marks_.at(index) = clock_; });
  }

  void finish() override {
    drain();
    card_.call();
  }

  double seconds_after(size_t mark) override {
    insist(queue_.empty(), "a time that was asked for too soon");
    return marks_.at(mark + 1) - marks_.at(mark);
  }

 private:
  Place direction(const gpu::Copy& copy) const {
    const Place to = card_.locate(copy.to, (copy.count - 1) * copy.to_pitch + copy.bytes);
    const Place from = card_.locate(copy.from, (copy.count - 1) * copy.from_pitch + copy.bytes);
    insist(to != Place::kElsewhere && from != Place::kElsewhere && to != from,
           "a copy that is not between pinned memory and the device");
    return to;
  }

  template <class Work>
  void run(const Work& work) {
    std::vector<std::byte> shared(work.shared_bytes());
    for (uint32_t block = work.blocks(); block-- > 0;) {
      std::ranges::fill(shared, std::byte{kPoison});
      for (uint32_t thread = gpu::kBlockThreads; thread-- > 0;) {
        work.run({block, thread, shared.data()});
      }
    }
    clock_ +=
        static_cast<double>(work.blocks() * gpu::kBlockThreads) * card_.settings.thread_seconds;
  }

  void enqueue(std::function<void()> work) {
    card_.call();
    if (queue_.empty()) raise_to(card_.peak_busy_streams, ++card_.busy_streams);
    queue_.push_back(std::move(work));
  }

  void drain() {
    if (!queue_.empty()) --card_.busy_streams;
    for (const auto& work : std::exchange(queue_, {})) work();
  }

  EmulatedCard& card_;
  std::vector<std::function<void()>> queue_;
  double clock_ = 0;
  std::array<double, kMarks> marks_ = {};
};

class EmulatedGpu final : public gpu::Gpu {
 public:
  const gpu::Facts& facts() const override { return facts_; }
  gpu::Memory allocate(Place place, size_t bytes) override {
    card_.call();
    return card_.allocate(place, bytes);
  }
  Place locate(const void* address) override { return card_.locate(address, 1); }

  void copy(void* to, const void* from, size_t bytes) override {
    card_.call();
    const bool down = card_.locate(from, bytes) == Place::kDevice;
    insist(down || card_.locate(to, bytes) == Place::kDevice, "a copy beyond the device's memory");
    std::memcpy(to, from, bytes);
    if (down) card_.fetched += bytes;
  }

  std::unique_ptr<gpu::Stream> make_stream() override {
    card_.call();
    return std::make_unique<EmulatedStream>(card_);
  }

 private:
  EmulatedCard& card_ = EmulatedCard::instance();
  gpu::Facts facts_{"an emulated GPU", card_.settings.memory, 100, card_.settings.shared_memory};
};

std::unique_ptr<Device> open_emulated() {
  ++EmulatedCard::instance().opens;
  EmulatedCard::instance().call();
  return gpu::make_device(std::make_unique<EmulatedGpu>());
}

}  // namespace

const DeviceModule kEmulatedModule = {Standing::kUntried, open_emulated};

EmulatedCard& EmulatedCard::instance() {
  static EmulatedCard card;
  return card;
}

void EmulatedCard::reset(const Settings& chosen) {
  settings = chosen;
  calls_to_failure = INT64_MAX;
  garbles = false;
  opens = uploaded = fetched = peak_device_bytes = peak_busy_streams = kernels_run = 0;
}

gpu::Memory EmulatedCard::allocate(Place place, size_t bytes) {
  insist(bytes > 0, "an empty allocation");
  const size_t counted = place == Place::kDevice ? bytes : 0;
  raise_to(peak_device_bytes, device_bytes += counted);
  auto* memory = static_cast<std::byte*>(::operator new(bytes, kCardAlignment));
  std::memset(memory, kPoison, bytes);
  const std::lock_guard lock(mutex_);
  allocations_[memory] = {bytes, place};
  return {memory, [this, counted](std::byte* owned) {
            device_bytes -= counted;
            const std::lock_guard relock(mutex_);
            allocations_.erase(owned);
            ::operator delete(owned, kCardAlignment);
          }};
}

Place EmulatedCard::locate(const void* address, size_t bytes) {
  const auto* first = static_cast<const std::byte*>(address);
  const std::lock_guard lock(mutex_);
  auto found = allocations_.upper_bound(first);
  if (found == allocations_.begin()) return Place::kElsewhere;
  const auto [size, place] = (--found)->second;
  return static_cast<size_t>(first - found->first) + bytes <= size ? place : Place::kElsewhere;
}

void EmulatedCard::call() {
  if (calls_to_failure-- <= 0) fail(ErrorKind::kIo, "the emulated GPU has fallen off the bus");
}

}  // namespace deepwood::test
