#pragma once

#include <cstddef>
#include <string>

namespace deepwood {

// Bytes that this process could still take: the least that the host, or any cgroup above the
// process, has free. Page cache counts as free. /proc and /sys are looked for under `root`.
size_t available_memory(const std::string& root = "");

// Half of `available_memory`.
size_t default_memory_budget();

// The cores that this process may run on, or fewer if a cgroup caps its CPU time. At least 1.
size_t available_cores(const std::string& root = "");

}  // namespace deepwood
