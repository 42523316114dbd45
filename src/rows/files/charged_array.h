#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "io/base/aligned_buffer.h"
#include "io/base/budget.h"

namespace deepwood {

// An array that is charged to a budget. It is left uninitialised, so that a small input touches
// few of its pages.
template <class T>
class ChargedArray {
 public:
  ChargedArray() = default;
  ChargedArray(Budget& budget, size_t size, std::string_view purpose = "a batch of rows")
      : memory_(budget.reserve(size * sizeof(T), purpose)), buffer_(size * sizeof(T)) {}

  T* data() const { return reinterpret_cast<T*>(buffer_.data()); }
  size_t size() const { return buffer_.size() / sizeof(T); }
  std::span<T> span() const { return {data(), size()}; }
  T& operator[](size_t index) const { return data()[index]; }

 private:
  Reservation memory_;
  AlignedBuffer buffer_;
};

}  // namespace deepwood
