#include "io/http/disk_cache.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <xxhash.h>

#include <algorithm>
#include <cerrno>
#include <tuple>
#include <vector>

#include "io/base/aligned_buffer.h"
#include "io/block_source.h"

namespace deepwood::http {
namespace {

namespace fs = std::filesystem;

constexpr size_t kPage = kReadAlignment;
constexpr const char* kExtension = ".woodcache";
// The folder is measured each time this share of its limit has been written.
constexpr uint64_t kSteps = 16;

size_t page_count(uint64_t bytes) { return (bytes + kPage - 1) / kPage; }

template <class Byte>
std::span<Byte> page_of(std::span<Byte> bytes, size_t page) {
  return bytes.subspan(page * kPage, std::min(kPage, bytes.size() - page * kPage));
}

// Failures need no handling: the checksums tell which pages are whole.
void read_at(const Descriptor& file, uint64_t offset, std::span<std::byte> bytes) {
  std::ignore = pread(file.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
}
void write_at(const Descriptor& file, uint64_t offset, std::span<const std::byte> bytes) {
  std::ignore = pwrite(file.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
}

}  // namespace

DiskCache::DiskCache(const std::string& folder, uint64_t limit, const std::string& fingerprint,
                     uint64_t object_size)
    : limit_(limit),
      seed_(XXH3_64bits(fingerprint.data(), fingerprint.size())),
      pages_start_(align_up(page_count(object_size) * sizeof(uint64_t), kPage)) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (!error) path_ = fs::absolute(folder, error) / (fingerprint + kExtension);
  if (error) fail_system(folder, "make the folder that DEEPWOOD_CACHE_DIR names", error.value());
  file_ = Descriptor(open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600));
  if (!file_) fail_system(path_.string(), "open this file in DEEPWOOD_CACHE_DIR", errno);
  futimens(file_.get(), nullptr);
}

// Never zero, which is what a hole holds.
uint64_t DiskCache::checksum(uint64_t page, std::span<const std::byte> bytes) const {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed_ + page) | 1;
}

std::span<std::byte> DiskCache::read(uint64_t offset, std::span<std::byte> buffer) const {
  const uint64_t base = offset / kPage;
  std::vector<uint64_t> sums(page_count(buffer.size()));
  read_at(file_, base * sizeof(uint64_t), std::as_writable_bytes(std::span(sums)));
  if (sums.front() == 0 && sums.back() == 0) return buffer;
  read_at(file_, pages_start_ + offset, buffer);
  const auto is_whole = [&](size_t page) {
    return sums[page] == checksum(base + page, page_of(buffer, page));
  };
  size_t first = 0;
  size_t end = sums.size();
  while (first < end && is_whole(first)) ++first;
  if (first == end) return {};
  while (end > first + 1 && is_whole(end - 1)) --end;
  return buffer.first(std::min(end * kPage, buffer.size())).subspan(first * kPage);
}

void DiskCache::write(uint64_t offset, std::span<const std::byte> bytes) {
  const auto size = static_cast<int64_t>(bytes.size());
  if (allowance_.fetch_sub(size) < size) make_room(bytes.size());
  if (full_) return;
  const uint64_t base = offset / kPage;
  std::vector<uint64_t> sums(page_count(bytes.size()));
  for (size_t page = 0; page < sums.size(); ++page) {
    sums[page] = checksum(base + page, page_of(bytes, page));
  }
  write_at(file_, pages_start_ + offset, bytes);
  write_at(file_, base * sizeof(uint64_t), std::as_bytes(std::span(sums)));
}

void DiskCache::clear() { std::ignore = ftruncate(file_.get(), 0); }

// Other objects go first, least recently opened or written first. One that is too large by itself
// keeps what it has, which starts with the parts that every prediction needs.
void DiskCache::make_room(uint64_t incoming) {
  allowance_ = static_cast<int64_t>(limit_ / kSteps);
  struct stat status {};
  // A file that was evicted while open would grow where nothing counts it.
  if (fstat(file_.get(), &status) != 0 || status.st_nlink == 0) {
    clear();
    full_ = true;
    return;
  }
  uint64_t total = incoming + status.st_blocks * S_BLKSIZE;
  std::vector<std::tuple<time_t, long, uint64_t, fs::path>> others;
  std::error_code error;
  for (fs::directory_iterator entry(path_.parent_path(), error), end; entry != end;
       entry.increment(error)) {
    const fs::path& path = entry->path();
    if (path.extension() != kExtension || path == path_) continue;
    if (lstat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) continue;
    const uint64_t size = status.st_blocks * S_BLKSIZE;
    others.emplace_back(status.st_mtim.tv_sec, status.st_mtim.tv_nsec, size, path);
    total += size;
  }
  std::ranges::sort(others);
  const uint64_t target = limit_ - limit_ / kSteps;
  for (const auto& [seconds, nanoseconds, size, path] : others) {
    if (total < target) break;
    // Emptied too, since a process that has it open would keep its blocks.
    const Descriptor emptied(open(path.c_str(), O_WRONLY | O_TRUNC | O_CLOEXEC | O_NOFOLLOW));
    if (emptied && unlink(path.c_str()) == 0) total -= size;
  }
  full_ = total >= target;
}

}  // namespace deepwood::http
