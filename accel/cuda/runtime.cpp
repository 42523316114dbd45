// The module: Gpu on the CUDA runtime. This and kernels/entries.cu are all that needs a card.
#include <cuda_runtime_api.h>

#include <array>
#include <optional>

#include "accel/cuda/gpu.h"
#include "io/base/module.h"

namespace deepwood::gpu {
namespace {

constexpr int kOrdinal = 0;  // CUDA_VISIBLE_DEVICES says which card that is
constexpr size_t kSharedWithoutAsking = size_t{48} << 10;

std::string explain(cudaError_t status) {
  return fmt::format("{}{}", cudaGetErrorString(status),
                     status == cudaErrorInitializationError
                         ? "; a forked child cannot use CUDA once its parent has"
                         : "");
}

void check(cudaError_t status, std::string_view doing) {
  if (status == cudaSuccess) return;
  fail(status == cudaErrorMemoryAllocation ? ErrorKind::kBudget : ErrorKind::kIo,
       "CUDA failed to {}: {}", doing, explain(status));
}

// Makes our card current, and then puts back the one that another library may have chosen.
class OnCard {
 public:
  OnCard() {
    if (cudaGetDevice(&before_) == cudaSuccess && before_ != kOrdinal) cudaSetDevice(kOrdinal);
  }
  OnCard(const OnCard&) = delete;
  OnCard& operator=(const OnCard&) = delete;
  ~OnCard() {
    if (before_ != kOrdinal) cudaSetDevice(before_);
  }

 private:
  int before_ = kOrdinal;
};

class CudaStream final : public Stream {
 public:
  // It is a blocking stream, so it waits for rows that a caller has on the legacy default stream.
  explicit CudaStream(size_t shared_memory) : shared_memory_(static_cast<int>(shared_memory)) {
    const OnCard on_card;
    cudaStream_t stream = nullptr;
    check(cudaStreamCreate(&stream), "create a stream");
    stream_.reset(stream);
    for (Event& mark : marks_) {
      cudaEvent_t event = nullptr;
      check(cudaEventCreate(&event), "create an event");
      mark.reset(event);
    }
  }
  // Destroying a stream does not wait for it.
  ~CudaStream() override { cudaStreamSynchronize(stream_.get()); }

  void copy(const Copy& copy) override {
    const OnCard on_card;
    check(copy.count == 1
              ? cudaMemcpyAsync(copy.to, copy.from, copy.bytes, cudaMemcpyDefault, stream_.get())
              : cudaMemcpy2DAsync(copy.to, copy.to_pitch, copy.from, copy.from_pitch, copy.bytes,
                                  copy.count, cudaMemcpyDefault, stream_.get()),
          "start a copy");
  }

  void launch(const AnyKernel& kernel) override {
    std::visit(
        [&](auto work) { launch(kernel.index(), &work, work.blocks(), work.shared_bytes()); },
        kernel);
  }

  void mark(size_t index) override {
    const OnCard on_card;
    check(cudaEventRecord(marks_.at(index).get(), stream_.get()), "record an event");
  }

  void finish() override { check(cudaStreamSynchronize(stream_.get()), "score a batch"); }

  double seconds_after(size_t mark) override {
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, marks_.at(mark).get(), marks_.at(mark + 1).get()),
          "time a batch");
    return milliseconds * 1e-3;
  }

 private:
  template <auto kDestroy>
  struct Destroy {
    void operator()(auto* handle) const { kDestroy(handle); }
  };
  using Event = std::unique_ptr<CUevent_st, Destroy<cudaEventDestroy>>;

  void launch(size_t kind, void* argument, size_t blocks, size_t shared) {
    const OnCard on_card;
    const void* entry = kernel_entries()[kind];
    if (shared > kSharedWithoutAsking) {
      check(
          cudaFuncSetAttribute(entry, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_memory_),
          "enlarge shared memory");
    }
    check(cudaLaunchKernel(entry, dim3(blocks), dim3(kBlockThreads), &argument, shared,
                           stream_.get()),
          "launch a kernel");
  }

  int shared_memory_;
  std::unique_ptr<CUstream_st, Destroy<cudaStreamDestroy>> stream_;
  std::array<Event, kMarks> marks_;
};

class CudaGpu final : public Gpu {
 public:
  CudaGpu() {
    require_card();
    const OnCard on_card;
    cudaDeviceProp properties{};
    check(cudaGetDeviceProperties(&properties, kOrdinal), "describe the GPU");
    if (10 * properties.major + properties.minor < 75) {
      fail(ErrorKind::kUnsupported, "{} has compute capability {}.{}, but deepwood needs 7.5",
           std::string_view(properties.name), properties.major, properties.minor);
    }
    facts_.name = properties.name;
    facts_.multiprocessors = properties.multiProcessorCount;
    facts_.shared_memory = properties.sharedMemPerBlockOptin;
    size_t total = 0;
    check(cudaMemGetInfo(&facts_.free_memory, &total), "start on the GPU");
  }

  const Facts& facts() const override { return facts_; }

  Memory allocate(Place place, size_t bytes) override {
    const OnCard on_card;
    void* memory = nullptr;
    const bool pinned = place == Place::kPinned;
    check(pinned ? cudaMallocHost(&memory, bytes) : cudaMalloc(&memory, bytes),
          pinned ? "pin host memory" : "allocate memory on the GPU");
    return {static_cast<std::byte*>(memory), [pinned](std::byte* owned) {
              const OnCard on_own_card;
              pinned ? cudaFreeHost(owned) : cudaFree(owned);
            }};
  }

  Place locate(const void* address) override {
    const OnCard on_card;
    cudaPointerAttributes found{};
    if (cudaPointerGetAttributes(&found, address) != cudaSuccess) return Place::kElsewhere;
    if (found.type == cudaMemoryTypeHost) return Place::kPinned;
    const bool on_a_card =
        found.type == cudaMemoryTypeDevice || found.type == cudaMemoryTypeManaged;
    return on_a_card && found.device == kOrdinal ? Place::kDevice : Place::kElsewhere;
  }

  // On the legacy default stream of the caller's own card, which its rows may be waiting on. A copy
  // from pageable memory can return before it has arrived.
  void copy(void* to, const void* from, size_t bytes) override {
    std::optional<OnCard> on_card;
    if (locate(to) == Place::kDevice || locate(from) == Place::kDevice) on_card.emplace();
    check(cudaMemcpy(to, from, bytes, cudaMemcpyDefault), "copy");
    check(cudaStreamSynchronize(cudaStreamLegacy), "copy");
  }

  std::unique_ptr<Stream> make_stream() override {
    return std::make_unique<CudaStream>(facts_.shared_memory);
  }

 private:
  static void require_card() {
    int driver = 0;
    if (cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0) {
      fail(ErrorKind::kUnsupported,
           "the device cuda needs NVIDIA's driver, which is not installed");
    }
    int count = 0;
    const cudaError_t status = cudaGetDeviceCount(&count);
    if (status == cudaSuccess && count > 0) return;
    if (status == cudaErrorInsufficientDriver) {
      fail(ErrorKind::kUnsupported,
           "the device cuda needs a driver for CUDA {}, but this is for {}", CUDART_VERSION / 1000,
           driver / 1000);
    }
    fail(ErrorKind::kUnsupported, "the device cuda has no GPU to use: {}", explain(status));
  }

  Facts facts_;
};

std::unique_ptr<Device> open_cuda() { return make_device(std::make_unique<CudaGpu>()); }

constexpr DeviceModule kCudaModule = {Standing::kUntried, open_cuda};

}  // namespace
}  // namespace deepwood::gpu

DEEPWOOD_MODULE(deepwood::gpu::kCudaModule);
