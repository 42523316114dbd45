#pragma once

#include <bit>
#include <cstddef>
#include <cstring>
#include <span>
#include <type_traits>
#include <vector>

// Marks what a GPU runs too.
#ifdef __CUDACC__
#define DEEPWOOD_ANYWHERE __host__ __device__ __forceinline__
#else
#define DEEPWOOD_ANYWHERE [[gnu::always_inline]] inline
#endif

namespace deepwood {

static_assert(std::endian::native == std::endian::little, "the format is little-endian");

using Bytes = std::span<const std::byte>;
using Buffer = std::vector<std::byte>;

// Nothing in a file is aligned, so it is read through this.
template <class T>
DEEPWOOD_ANYWHERE T load(const std::byte* at, size_t index = 0) {
#ifdef __CUDA_ARCH__
  return reinterpret_cast<const T*>(at)[index];  // on a GPU, all is aligned
#else
  T value;
  std::memcpy(&value, at + index * sizeof(T), sizeof(T));
  return value;
#endif
}

// The `size` bytes that end at `end`, as the high bytes of a T. Reading backwards never leaves a
// cell, which starts with its header.
template <class T>
[[gnu::always_inline]] inline T load_high(const std::byte* end, size_t size) {
  return load<T>(end - sizeof(T)) & (~T{0} << (8 * (sizeof(T) - size)));
}

template <class T>
Bytes bytes_of(const T& value) {
  static_assert(std::is_trivially_copyable_v<T>);
  return std::as_bytes(std::span(&value, 1));
}

inline void append(Buffer& buffer, Bytes bytes) {
  if (bytes.empty()) return;
  buffer.resize(buffer.size() + bytes.size());
  std::memcpy(&buffer[buffer.size() - bytes.size()], bytes.data(), bytes.size());
}

}  // namespace deepwood
