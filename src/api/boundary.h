#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "io/base/error.h"
#include "layout/model/schema.h"
#include "src/api/deepwood.h"

// What every function of the C API does at its boundary.
namespace deepwood::api {

// Records the exception that is being handled, for dw_last_error.
dw_status report_exception() noexcept;

template <class Work>
dw_status guarded(const Work& work) noexcept {
  try {
    work();
    return DW_OK;
  } catch (...) {
    return report_exception();
  }
}

template <class T>
T* non_null(T* pointer, std::string_view name) {
  if (pointer == nullptr) fail(ErrorKind::kInvalidArgument, "`{}` is NULL", name);
  return pointer;
}

// Hands text to the caller as snprintf would.
inline void copy_out(const std::string& text, char* buffer, size_t capacity, size_t* length) {
  *non_null(length, "length") = text.size();
  if (capacity > 0) buffer[text.copy(non_null(buffer, "buffer"), capacity - 1)] = '\0';
}

// Throws unless `value` is from 0 to `last`.
inline void check_choice(int32_t value, int32_t last, std::string_view name) {
  if (value < 0 || value > last) {
    fail(ErrorKind::kInvalidArgument, "`{}` is {}, which is none of its constants", name, value);
  }
}

std::optional<Unknown> to_unknown(dw_unknown unknown);

// Empty if `callback` is null. It throws kCancelled when the callback asks to stop.
std::function<void(double)> to_progress(dw_progress_callback callback, void* user);

// Gives the caller a new handle, or NULL if `make` throws.
template <class Handle, class Make>
dw_status create(Handle** handle, std::string_view name, const Make& make) noexcept {
  return guarded([&] {
    *non_null(handle, name) = nullptr;
    *handle = make().release();
  });
}

// Throws if `size` cannot be that of a size-tagged struct.
void check_size(size_t size, std::string_view name);
// Throws unless the bytes, which are options of a later version, are all zero.
void check_unset(std::span<const std::byte> bytes, std::string_view name);

// A caller's size-tagged struct, whichever version of the header it was compiled with: the fields
// that it lacks are zero, as all are if it is null.
template <class Struct>
Struct read_sized(const Struct* given, std::string_view name) {
  Struct whole{};
  if (given == nullptr) return whole;
  const std::span bytes(reinterpret_cast<const std::byte*>(given), given->size);
  if (bytes.size() == sizeof whole) return *given;
  check_size(bytes.size(), name);
  if (bytes.size() > sizeof whole) check_unset(bytes.subspan(sizeof whole), name);
  std::memcpy(&whole, given, std::min(bytes.size(), sizeof whole));
  return whole;
}

// Fills in as much of a caller's size-tagged struct as both sides know.
template <class Struct>
void write_sized(Struct whole, Struct* given, std::string_view name) {
  whole.size = non_null(given, name)->size;
  check_size(whole.size, name);
  std::memcpy(given, &whole, std::min(whole.size, sizeof whole));
}

}  // namespace deepwood::api
