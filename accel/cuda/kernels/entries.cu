// The only file that nvcc compiles.
#include "accel/cuda/kernels/all.h"

namespace deepwood::gpu {

template <class Work>
__global__ void __launch_bounds__(kBlockThreads) entry(const Work work) {
  extern __shared__ uint4 shared[];
  work.run({blockIdx.x, threadIdx.x, reinterpret_cast<std::byte*>(shared)});
}

template <class... Works>
std::span<const void* const> entries_of(const std::variant<Works...>* /*types*/) {
  static const void* const entries[] = {reinterpret_cast<const void*>(&entry<Works>)...};
  return entries;
}

std::span<const void* const> kernel_entries() {
  return entries_of(static_cast<const AnyKernel*>(nullptr));
}

}  // namespace deepwood::gpu
