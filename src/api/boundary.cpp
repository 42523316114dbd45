#include "src/api/boundary.h"

#include <new>
#include <string>

namespace deepwood::api {
namespace {

static_assert(static_cast<int>(ErrorKind::kInvalidArgument) == DW_INVALID_ARGUMENT &&
              static_cast<int>(ErrorKind::kCancelled) == DW_CANCELLED);

// Far more than any struct will grow to; it catches a size that was left uninitialised.
constexpr size_t kMaxStructSize = 4096;

thread_local std::string message_storage;
thread_local const char* message = "";

dw_status record(dw_status status, const char* text) noexcept {
  try {
    message_storage = text;
    message = message_storage.c_str();
  } catch (const std::bad_alloc&) {
    message = "out of memory while reporting an error";
  }
  return status;
}

}  // namespace

dw_status report_exception() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return record(static_cast<dw_status>(error.kind()), error.what());
  } catch (const std::bad_alloc&) {
    message = "out of memory: the system has less than the budget allows; set a smaller one";
    return DW_OUT_OF_MEMORY;
  } catch (const std::exception& error) {
    return record(DW_INTERNAL_ERROR, error.what());
  } catch (...) {
    return record(DW_INTERNAL_ERROR, "a callback threw an exception");
  }
}

std::function<void(double)> to_progress(dw_progress_callback callback, void* user) {
  if (callback == nullptr) return {};
  return [=](double done) {
    if (callback(user, done) != 0) fail(ErrorKind::kCancelled, "stopped by the progress callback");
  };
}

std::optional<Unknown> to_unknown(dw_unknown unknown) {
  check_choice(unknown, DW_UNKNOWN_MISSING, "unknown");
  if (unknown == DW_UNKNOWN_DEFAULT) return std::nullopt;
  return unknown == DW_UNKNOWN_ERROR ? Unknown::kError : Unknown::kMissing;
}

void check_size(size_t size, std::string_view name) {
  if (size < sizeof size || size > kMaxStructSize || size % alignof(size_t) != 0) {
    fail(ErrorKind::kInvalidArgument, "`{}` has a size of {}; set it to the struct's sizeof", name,
         size);
  }
}

void check_unset(std::span<const std::byte> bytes, std::string_view name) {
  if (std::any_of(bytes.begin(), bytes.end(), [](std::byte byte) { return byte != std::byte{}; })) {
    fail(ErrorKind::kInvalidArgument, "`{}` sets a field that deepwood {} does not have", name,
         dw_version());
  }
}

}  // namespace deepwood::api

const char* dw_last_error(void) { return deepwood::api::message; }

const char* dw_version(void) { return DEEPWOOD_VERSION; }
