#pragma once

#include <cstddef>
#include <span>

namespace deepwood {

// `alignment` is a power of two.
constexpr size_t align_down(size_t value, size_t alignment) { return value & ~(alignment - 1); }
constexpr size_t align_up(size_t value, size_t alignment) {
  return align_down(value + alignment - 1, alignment);
}

// Uninitialised bytes. Large buffers come straight from the kernel, so that freeing one lowers the
// resident set at once. Move-only. Throws std::bad_alloc.
class AlignedBuffer {
 public:
  AlignedBuffer() = default;
  // `alignment` is a power of two.
  explicit AlignedBuffer(size_t size, size_t alignment = 64);
  // Page-aligned and from the kernel, however small.
  static AlignedBuffer mapped(size_t size);

  AlignedBuffer(AlignedBuffer&& other) noexcept;
  AlignedBuffer& operator=(AlignedBuffer&& other) noexcept;
  ~AlignedBuffer();

  std::byte* data() const { return data_; }
  size_t size() const { return size_; }
  std::span<std::byte> span() const { return {data_, size_}; }
  bool is_mapped() const { return heap_alignment_ == 0; }  // and so starts as zeros

 private:
  AlignedBuffer(size_t size, size_t alignment, bool from_kernel);
  void release() noexcept;

  std::byte* data_ = nullptr;
  size_t size_ = 0;
  size_t heap_alignment_ = 0;  // 0 if mapped
};

// Spares a large, untouched allocation its thousands of page faults.
void prefer_huge_pages(void* data, size_t size);

}  // namespace deepwood
