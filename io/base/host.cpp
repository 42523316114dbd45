#include "io/base/host.h"

#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "io/base/descriptor.h"

namespace deepwood {
namespace {

// Empty if the file cannot be read.
std::string read_kernel_file(const std::string& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return {};
  std::array<char, 8192> text;
  const ssize_t size = TEMP_FAILURE_RETRY(read(file.get(), text.data(), text.size()));
  return {text.data(), static_cast<size_t>(std::max<ssize_t>(size, 0))};
}

// Removes and returns what comes before the first `separator`.
std::string_view take_field(std::string_view& text, char separator) {
  const std::string_view field = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(field.size() + 1, text.size()));
  return field;
}

// Nothing for "max" and "-1", which both mean that there is no limit.
std::optional<uint64_t> leading_number(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  uint64_t number = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), number).ec != std::errc()) return {};
  return number;
}

std::optional<uint64_t> number_in(const std::string& path) {
  return leading_number(read_kernel_file(path));
}

std::optional<uint64_t> value_of(std::string_view name, std::string_view table) {
  while (!table.empty()) {
    std::string_view line = take_field(table, '\n');
    if (take_field(line, ' ') == name) return leading_number(line);
  }
  return {};
}

struct Cgroups {
  bool version1 = false;
  // The process's own and each one above it. A container may see only the last.
  std::vector<std::string> folders;
};

Cgroups find_cgroups(const std::string& root, std::string_view controller) {
  const std::string text = read_kernel_file(root + "/proc/self/cgroup");
  Cgroups cgroups;
  std::string_view path;
  for (std::string_view lines = text; !lines.empty() && !cgroups.version1;) {
    std::string_view line = take_field(lines, '\n');
    take_field(line, ':');
    std::string_view controllers = take_field(line, ':');
    if (controllers.empty()) path = line;
    while (!controllers.empty()) cgroups.version1 |= take_field(controllers, ',') == controller;
    if (cgroups.version1) path = line;
  }
  std::string mount = root + "/sys/fs/cgroup";
  if (cgroups.version1) mount.append("/").append(controller);
  for (; path.size() > 1 && path.front() == '/'; path = path.substr(0, path.rfind('/'))) {
    cgroups.folders.push_back(std::string(mount).append(path) + '/');
  }
  cgroups.folders.push_back(mount + '/');
  return cgroups;
}

std::optional<uint64_t> free_in_cgroup(const std::string& folder, bool version1) {
  constexpr uint64_t kNoLimit = uint64_t{1} << 60;
  const uint64_t limit = version1 ? number_in(folder + "memory.limit_in_bytes").value_or(kNoLimit)
                                  : std::min(number_in(folder + "memory.max").value_or(kNoLimit),
                                             number_in(folder + "memory.high").value_or(kNoLimit));
  if (limit >= kNoLimit) return {};
  const uint64_t used =
      number_in(folder + (version1 ? "memory.usage_in_bytes" : "memory.current")).value_or(0);
  const std::string table = read_kernel_file(folder + "memory.stat");
  const uint64_t page_cache =
      value_of(version1 ? "total_active_file" : "active_file", table).value_or(0) +
      value_of(version1 ? "total_inactive_file" : "inactive_file", table).value_or(0);
  return limit - std::min(limit, used - std::min(used, page_cache));
}

std::optional<uint64_t> cores_in_cgroup(const std::string& folder, bool version1) {
  const std::string text = read_kernel_file(folder + (version1 ? "cpu.cfs_quota_us" : "cpu.max"));
  std::string_view fields = text;
  const auto quota = leading_number(take_field(fields, ' '));
  if (!quota) return {};
  const auto period = version1 ? number_in(folder + "cpu.cfs_period_us") : leading_number(fields);
  if (!period || *period == 0) return {};
  return (*quota + *period - 1) / *period;
}

template <class Limit>
uint64_t least_of_cgroups(const Cgroups& cgroups, uint64_t on_host, Limit limit) {
  uint64_t least = on_host;
  for (const std::string& folder : cgroups.folders) {
    least = std::min(least, limit(folder, cgroups.version1).value_or(least));
  }
  return least;
}

}  // namespace

size_t available_memory(const std::string& root) {
  const auto kibibytes = value_of("MemAvailable:", read_kernel_file(root + "/proc/meminfo"));
  const uint64_t on_host =
      kibibytes ? *kibibytes * 1024 : sysconf(_SC_AVPHYS_PAGES) * sysconf(_SC_PAGESIZE);
  return least_of_cgroups(find_cgroups(root, "memory"), on_host, free_in_cgroup);
}

size_t default_memory_budget() { return available_memory() / 2; }

size_t available_cores(const std::string& root) {
  cpu_set_t allowed;
  const long on_host = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                           ? CPU_COUNT(&allowed)
                           : sysconf(_SC_NPROCESSORS_ONLN);
  return std::max<uint64_t>(least_of_cgroups(find_cgroups(root, "cpu"), on_host, cores_in_cgroup),
                            1);
}

}  // namespace deepwood
