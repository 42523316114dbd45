#include "io/base/aligned_buffer.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <new>
#include <utility>

namespace deepwood {
namespace {

constexpr size_t kLeastMapped = size_t{128} << 10;
constexpr size_t kHugePage = size_t{2} << 20;

// A sanitizer sees overruns only on the heap.
#ifdef DEEPWOOD_SANITIZED
constexpr bool kMayMap = false;
#else
constexpr bool kMayMap = true;
#endif

size_t page_size() { return static_cast<size_t>(getpagesize()); }

std::byte* map(size_t size, size_t alignment) {
  const bool huge = size >= kHugePage;
  alignment = std::max(alignment, huge ? kHugePage : page_size());
  size = align_up(size, page_size());
  const size_t slack = alignment - page_size();
  void* start =
      mmap(nullptr, size + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  const auto address = reinterpret_cast<uintptr_t>(start);
  const size_t before = align_up(address, alignment) - address;
  std::byte* data = static_cast<std::byte*>(start) + before;
  if (before > 0) munmap(start, before);
  if (before < slack) munmap(data + size, slack - before);
  prefer_huge_pages(data, size);
  return data;
}

}  // namespace

void prefer_huge_pages(void* data, size_t size) {
  if (std::align(kHugePage, kHugePage, data, size) == nullptr) return;
  madvise(data, size / kHugePage * kHugePage, MADV_HUGEPAGE);
}

AlignedBuffer::AlignedBuffer(size_t size, size_t alignment)
    : AlignedBuffer(size, alignment, size >= kLeastMapped) {}

AlignedBuffer AlignedBuffer::mapped(size_t size) { return {size, page_size(), size > 0}; }

AlignedBuffer::AlignedBuffer(size_t size, size_t alignment, bool from_kernel) : size_(size) {
  if (size > PTRDIFF_MAX) throw std::bad_alloc();
  if (kMayMap && from_kernel) {
    data_ = map(size, alignment);
  } else {
    heap_alignment_ = alignment;
    data_ = static_cast<std::byte*>(operator new (size, std::align_val_t{alignment}));
  }
}

AlignedBuffer::AlignedBuffer(AlignedBuffer&& other) noexcept { *this = std::move(other); }

AlignedBuffer& AlignedBuffer::operator=(AlignedBuffer&& other) noexcept {
  if (this != &other) {
    release();
    data_ = std::exchange(other.data_, nullptr);
    size_ = std::exchange(other.size_, 0);
    heap_alignment_ = other.heap_alignment_;
  }
  return *this;
}

AlignedBuffer::~AlignedBuffer() { release(); }

void AlignedBuffer::release() noexcept {
  if (!data_) return;
  if (heap_alignment_ == 0) {
    munmap(data_, size_);
  } else {
    operator delete (data_, std::align_val_t{heap_alignment_});
  }
}

}  // namespace deepwood
