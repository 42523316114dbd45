#include "io/published.h"

#define XXH_INLINE_ALL
#include <fcntl.h>
#include <sys/stat.h>
#include <xxhash.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstring>
#include <filesystem>

#include "io/base/descriptor.h"
#include "io/base/error.h"

namespace deepwood {
namespace {

constexpr std::string_view kFormatPrefix = "deepwood repository ";
constexpr size_t kLongestName = 100;
constexpr size_t kLargestPublished = size_t{64} << 20;
constexpr uint64_t kLargestVersion = uint64_t{1} << 40;

struct PublishedHead {
  uint64_t checksum = 0;  // of all that follows it
  uint32_t format = kRepositoryFormat;
  uint32_t splices = 0;
  VersionFacts facts;
};

uint64_t checksum_of_published(std::string_view file) {
  file.remove_prefix(sizeof(PublishedHead::checksum));
  return XXH3_64bits(file.data(), file.size());
}

bool is_name(std::string_view text) {
  const auto may_start = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_';
  };
  return !text.empty() && text.size() <= kLongestName && may_start(text[0]) &&
         std::ranges::all_of(text, [&](char c) { return may_start(c) || c == '.' || c == '-'; });
}

// Empty if there is no such file. No more than `limit` bytes are read.
std::optional<std::string> read_small_file(const std::string& path, size_t limit) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!file && (errno == ENOENT || errno == ENOTDIR)) return std::nullopt;
  struct stat status {};
  if (!file || fstat(file.get(), &status) != 0) fail_system(path, "open", errno);
  std::string bytes(std::min<size_t>(status.st_size, limit), '\0');
  const ssize_t count = TEMP_FAILURE_RETRY(read(file.get(), bytes.data(), bytes.size()));
  if (count < 0) fail_system(path, "read", errno);
  bytes.resize(count);
  return bytes;
}

[[noreturn]] void refuse_repository_format(const std::string& repository) {
  fail(ErrorKind::kUnsupported,
       "{} has a newer format than this deepwood reads, which is version {}; upgrade", repository,
       kRepositoryFormat);
}

}  // namespace

std::string to_hex(const Digest& digest) {
  std::string text;
  for (const uint8_t byte : digest) text += fmt::format("{:02x}", byte);
  return text;
}

std::optional<uint64_t> Selector::number() const {
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(which.data(), which.data() + which.size(), value);
  if (error != std::errc() || end != which.data() + which.size()) return std::nullopt;
  return value;
}

std::optional<Selector> to_selector(std::string_view text) {
  const size_t at = text.find('@');
  Selector selector{std::string(text.substr(0, at))};
  if (at != text.npos) selector.which = text.substr(at + 1);
  if (!is_name(selector.name) || !is_name(selector.which)) return std::nullopt;
  if (const auto number = selector.number()) selector.which = std::to_string(*number);
  return selector;
}

Selector parse_selector(std::string_view text) {
  if (auto selector = to_selector(text)) return std::move(*selector);
  fail(ErrorKind::kInvalidArgument,
       "\"{}\" is not NAME, NAME@VERSION or NAME@TAG: a name or a tag has up to {} ASCII letters, "
       "digits, _ . and -, and starts with neither of the last two",
       text.substr(0, 3 * kLongestName), kLongestName);
}

std::string location_of(const std::string& repository, const std::string& name, uint64_t number) {
  return fmt::format("{}::{}@{}", repository, name, number);
}

std::vector<std::byte> Published::encode() const {
  PublishedHead head{.splices = static_cast<uint32_t>(splices.size()), .facts = facts};
  const auto listed = std::as_bytes(std::span(splices));
  std::vector<std::byte> file(sizeof(head) + listed.size());
  std::memcpy(file.data(), &head, sizeof(head));
  std::ranges::copy(listed, file.begin() + sizeof(head));
  head.checksum = checksum_of_published({reinterpret_cast<const char*>(file.data()), file.size()});
  std::memcpy(file.data(), &head, sizeof(head));
  return file;
}

std::string format_path(const std::string& repository) { return repository + "/format"; }
std::string models_folder(const std::string& repository) { return repository + "/models"; }
std::string volumes_folder(const std::string& repository) { return repository + "/volumes"; }

std::string volume_path(const std::string& repository, uint64_t volume) {
  return fmt::format("{}/{}", volumes_folder(repository), volume);
}

std::string published_path(const std::string& repository, const Selector& selector) {
  return models_folder(repository) + "/" + selector.text();
}

std::string format_line() { return fmt::format("{}{}\n", kFormatPrefix, kRepositoryFormat); }

bool is_repository(const std::string& folder) {
  std::error_code error;
  const std::string path = format_path(folder);
  return std::filesystem::is_regular_file(path, error) &&
         read_small_file(path, kFormatPrefix.size()) == kFormatPrefix;
}

void require_repository(const std::string& folder) {
  if (access(folder.c_str(), X_OK) != 0 && access(folder.c_str(), F_OK) != 0) {
    fail_system(folder, "open the repository", errno);
  }
  if (!is_repository(folder)) {
    fail(ErrorKind::kIo, "{} is not a model repository; `deepwood repo add` makes one", folder);
  }
  if (read_small_file(format_path(folder), kLongestName) != format_line()) {
    refuse_repository_format(folder);
  }
}

std::vector<Selector> list_published(const std::string& repository) {
  require_repository(repository);
  std::vector<Selector> selectors;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(models_folder(repository), error), end;
       !error && entry != end; entry.increment(error)) {
    const std::string file = entry->path().filename();
    const auto selector = to_selector(file);
    if (selector && selector->text() == file) selectors.push_back(*selector);
  }
  if (error && error.value() != ENOENT) fail_system(repository, "list its models", error.value());
  return selectors;
}

std::optional<Published> find_published(const std::string& repository, const Selector& selector) {
  const std::string path = published_path(repository, selector);
  const std::optional<std::string> file = read_small_file(path, kLargestPublished);
  if (!file) return std::nullopt;
  const auto require = [&](bool holds) {
    if (holds) return;
    require_repository(repository);
    fail(ErrorKind::kDamaged, "{} is damaged; `deepwood repo gc` writes it again", path);
  };
  PublishedHead head;
  require(file->size() > sizeof(head));
  std::memcpy(&head, file->data(), sizeof(head));
  require(head.checksum == checksum_of_published(*file));
  if (head.format != kRepositoryFormat) refuse_repository_format(repository);
  require(file->size() == sizeof(head) + head.splices * sizeof(Splice) &&
          head.facts.size <= kLargestVersion);
  Published published{head.facts, std::vector<Splice>(head.splices)};
  std::memcpy(published.splices.data(), &(*file)[sizeof(head)], file->size() - sizeof(head));
  return published;
}

void fail_absent(const std::string& repository, const Selector& selector) {
  require_repository(repository);
  if (access(published_path(repository, {selector.name}).c_str(), F_OK) != 0) {
    fail(ErrorKind::kIo, "{} has no model \"{}\"; `deepwood repo list` shows what it has",
         repository, selector.name);
  }
  fail(ErrorKind::kIo, "{}::{} has no {} \"{}\"; `deepwood repo list` shows what it has",
       repository, selector.name, selector.number() ? "version" : "tag", selector.which);
}

Published read_published(const std::string& repository, const Selector& selector) {
  if (auto published = find_published(repository, selector)) return std::move(*published);
  fail_absent(repository, selector);
}

OpenVersion open_published(const std::string& repository, const Selector& selector, IoMode mode,
                           const std::shared_ptr<RingPool>& rings) {
  for (Published published = read_published(repository, selector);;) {
    const VersionFacts& facts = published.facts;
    try {
      return {facts, open_spliced_source(
                         location_of(repository, selector.name, facts.number), facts.size,
                         facts.header, published.splices, [&](uint64_t volume) {
                           return open_file_source(volume_path(repository, volume), mode, rings);
                         })};
    } catch (const Error&) {
      // A volume goes only after all that pointed to it has been published again.
      Published again = read_published(repository, selector);
      if (again.splices == published.splices) throw;
      published = std::move(again);
    }
  }
}

}  // namespace deepwood
