#include "tests/faults/system_faults.h"

#include <sys/mman.h>
#include <sys/types.h>

#include <algorithm>
#include <cerrno>
#include <new>

namespace deepwood::test {

SystemFaults system_faults;

namespace {

bool allocation_fails() {
  return system_faults.allocations_left >= 0 && system_faults.allocations_left-- == 0;
}

}  // namespace

extern "C" {

// operator new, its array form, and its aligned form.
void* __real__Znwm(size_t);
void* __real__Znam(size_t);
void* __real__ZnwmSt11align_val_t(size_t, std::align_val_t);
void* __real_mmap(void*, size_t, int, int, int, off_t);
ssize_t __real_pread(int, void*, size_t, off_t);
ssize_t __real_write(int, const void*, size_t);

void* __wrap__Znwm(size_t size) {
  return allocation_fails() ? throw std::bad_alloc() : __real__Znwm(size);
}

void* __wrap__Znam(size_t size) {
  return allocation_fails() ? throw std::bad_alloc() : __real__Znam(size);
}

void* __wrap__ZnwmSt11align_val_t(size_t size, std::align_val_t alignment) {
  return allocation_fails() ? throw std::bad_alloc() : __real__ZnwmSt11align_val_t(size, alignment);
}

void* __wrap_mmap(void* address, size_t size, int protection, int flags, int file, off_t offset) {
  if (!allocation_fails()) return __real_mmap(address, size, protection, flags, file, offset);
  errno = ENOMEM;
  return MAP_FAILED;
}

ssize_t __wrap_pread(int file, void* buffer, size_t size, off_t offset) {
  if (!system_faults.stutter) return __real_pread(file, buffer, size, offset);
  const uint64_t turn = system_faults.stutters++;
  if (turn % 3 != 0)
    return __real_pread(file, buffer, std::min(size, 1 + turn * 97 % 3000), offset);
  errno = EINTR;
  return -1;
}

ssize_t __wrap_write(int file, const void* bytes, size_t size) {
  const int64_t space = system_faults.disk_space;
  if (space == 0) {
    errno = ENOSPC;
    return -1;
  }
  if (space > 0) {
    size = std::min<size_t>(size, space);
    system_faults.disk_space -= static_cast<int64_t>(size);
  }
  return __real_write(file, bytes, size);
}

}  // extern "C"

}  // namespace deepwood::test
