#include "src/repo/module/store.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <thread>

#include "io/atomic_file.h"
#include "io/base/host.h"
#include "src/repo/module/volume_writer.h"

namespace deepwood::repo {
namespace {

namespace fs = std::filesystem;
using Purpose = RepositoryLock::Purpose;

void write_whole(const std::string& path, std::span<const std::byte> bytes) {
  AtomicFile file(path);
  file.append(bytes);
  file.commit();
}

void make_folder(const std::string& folder) {
  std::error_code error;
  if (fs::create_directories(folder, error)) sync_folder(folder + "/..");
  if (error) fail_system(folder, "make the folder", error.value());
}

// It may hold what another writer, perhaps killed, had begun with.
void make_room_for_repository(const std::string& folder) {
  make_folder(folder);
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    const std::string name = entry.path().filename();
    if (name == "lock" || name == "lost+found" || name.starts_with(".deepwood-")) continue;
    if (is_repository(folder)) return require_repository(folder);
    fail(ErrorKind::kIo, "{} is neither a model repository nor empty; name a new folder", folder);
  }
}

// Making a new one beside old volumes would turn all of those into garbage.
std::string catalogue_folder(const std::string& repository) {
  std::string folder = repository + "/catalogue";
  std::error_code error;
  if (!Catalogue::exists(folder) && !fs::is_empty(volumes_folder(repository), error) && !error) {
    fail(ErrorKind::kDamaged,
         "{} has lost its catalogue; its models still open, so add them to a new repository",
         repository);
  }
  return folder;
}

bool is_published_as(const std::string& repository, const Selector& selector,
                     const Published& wanted) try {
  const std::optional<Published> found = find_published(repository, selector);
  return found && found->encode() == wanted.encode();
} catch (const Error& error) {
  if (error.kind() != ErrorKind::kDamaged) throw;
  return false;
}

}  // namespace

size_t memory_of(const Access& access) {
  return access.memory != 0 ? access.memory : default_memory_budget();
}

RepositoryLock::RepositoryLock(const Access& access, Purpose purpose) {
  const std::string& folder = access.repository;
  purpose == Purpose::kCreate ? make_room_for_repository(folder) : require_repository(folder);
  const bool reads = purpose == Purpose::kRead;
  const std::string path = folder + "/lock";
  file_ = Descriptor(open(path.c_str(), O_CLOEXEC | (reads ? O_RDONLY : O_RDWR | O_CREAT), 0666));
  if (!file_ && reads && errno == ENOENT) return;
  if (!file_) fail_system(folder, "change the repository", errno);
  const auto start = std::chrono::steady_clock::now();
  while (flock(file_.get(), (reads ? LOCK_SH : LOCK_EX) | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK && errno != EINTR) fail_system(path, "lock", errno);
    if (std::chrono::steady_clock::now() - start >= access.wait) {
      fail(ErrorKind::kIo,
           "{} is being changed by another writer, which did not finish in {:g} s; try again, or "
           "wait for longer",
           folder, access.wait.count());
    }
    access.poll();
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  if (purpose == Purpose::kCreate && !is_repository(folder)) {
    const std::string line = format_line();
    write_whole(format_path(folder), std::as_bytes(std::span(line)));
  }
}

// Closing is not enough, since a child that was forked meanwhile has the file open too.
RepositoryLock::~RepositoryLock() {
  if (file_) flock(file_.get(), LOCK_UN);
}

Store::Store(const Access& access, Purpose purpose, Budget& budget)
    : access_(access),
      budget_(budget),
      lock_(access, purpose),
      catalogue_(catalogue_folder(path()),
                 purpose == Purpose::kRead ? Catalogue::Mode::kRead : Catalogue::Mode::kWrite,
                 budget) {
  if (purpose == Purpose::kRead) return;
  sync_folder(path());
  make_folder(models_folder(path()));
  make_folder(volumes_folder(path()));
  publish_pending();
  for (const Selector& selector : list_published(path())) refuse_if_forgotten(selector);
}

// Bytes appended to a volume that has lost its end would be lost in turn when it is restored.
Counters Store::counters() const {
  Counters counters = find<Counters>(kCountersKey).value_or(Counters{});
  uint64_t end = 0;
  catalogue_.scan(kPackKeys, [&](std::string_view, std::string_view value) {
    for (const Splice& splice : from_value<Pack>(value).items) {
      if (splice.volume == counters.volume) end = std::max(end, splice.position + splice.size);
    }
  });
  std::error_code error;
  const uint64_t size = fs::file_size(volume_path(path(), counters.volume), error);
  if ((error ? 0 : size) < end) ++counters.volume;
  return counters;
}

Pack Store::pack(uint64_t number) const {
  if (auto found = find<Pack>(pack_key(number))) return std::move(*found);
  fail(ErrorKind::kDamaged, "{} is damaged: its catalogue lacks pack {}", path(), number);
}

std::optional<Version> Store::find_version(const Selector& selector) const {
  const auto number = selector.number() ? selector.number() : find<uint64_t>(key_of(selector));
  if (!number) return std::nullopt;
  return find<Version>(key_of(Selector{selector.name, std::to_string(*number)}));
}

std::vector<Selector> Store::selectors(std::string_view prefix) const {
  std::vector<Selector> found;
  for (const std::string_view kind : {kVersionKeys, kTagKeys}) {
    catalogue_.scan(key_of(kind, prefix), [&](std::string_view rest, std::string_view) {
      found.push_back(parse_selector(key_of(prefix, rest)));
    });
  }
  return found;
}

std::vector<Splice> Store::locate(std::span<const Loan> loans) const {
  std::vector<Splice> splices;
  for (const Loan& loan : loans) {
    const size_t before = splices.size();
    if (!select(pack(loan.pack).items, loan.pages, splices)) {
      fail(ErrorKind::kDamaged, "{} is damaged: pack {} lacks pages that are in use", path(),
           loan.pack);
    }
    for (Splice& splice : std::span(splices).subspan(before)) {
      splice.offset += loan.offset - loan.pages.offset();
    }
  }
  join(splices);
  return splices;
}

std::optional<Published> Store::expected(const Selector& selector) const {
  const std::optional<Version> version = find_version(selector);
  if (!version) return std::nullopt;
  return Published{version->head, locate(version->items)};
}

void Store::refuse_if_forgotten(const Selector& selector) const {
  if (catalogue_.get(key_of(selector)) || catalogue_.get(key_of(kPendingKeys, selector.text())) ||
      ::access(published_path(path(), selector).c_str(), F_OK) != 0) {
    return;
  }
  fail(ErrorKind::kDamaged,
       "{} is damaged: its catalogue does not know {}; its models still open, so add them to a new "
       "repository",
       path(), selector.text());
}

std::unique_ptr<BlockSource> Store::open_file(const std::string& path) const {
  return open_file_source(path, IoMode::kBuffered, rings_);
}

std::unique_ptr<BlockSource> Store::open(const std::string& name, uint64_t size,
                                         std::span<const std::byte> head,
                                         std::vector<Splice> splices) const {
  return open_spliced_source(name, size, head, std::move(splices), [&](uint64_t volume) {
    const std::string file = volume_path(path(), volume);
    if (!fs::exists(file)) fail(ErrorKind::kDamaged, "{} is damaged: {} is missing", path(), file);
    return open_file(file);
  });
}

std::unique_ptr<BlockSource> Store::open_pack(uint64_t number) const {
  std::vector<Splice> splices = pack(number).items;
  const uint64_t size = splices.empty() ? 0 : splices.back().offset + splices.back().size;
  return open(fmt::format("pack {} of {}", number, path()), size, {}, std::move(splices));
}

void Store::commit(Batch batch, std::span<const Selector> affected) {
  for (const Selector& selector : affected) {
    batch.emplace_back(key_of(kPendingKeys, selector.text()), "");
  }
  catalogue_.write(batch);
  publish_pending();
}

// A tag never shows a version that is not there: versions appear first, and vanish last.
void Store::publish_pending() {
  std::vector<Selector> pending;
  Batch done;
  catalogue_.scan(kPendingKeys, [&](std::string_view text, std::string_view) {
    pending.push_back(parse_selector(text));
    done.emplace_back(key_of(kPendingKeys, text), std::nullopt);
  });
  if (pending.empty()) return;
  std::ranges::stable_sort(pending, {}, [&](const Selector& selector) {
    return !selector.number() ? 1 : catalogue_.get(key_of(selector)) ? 0 : 2;
  });
  for (const Selector& selector : pending) {
    const std::string file = published_path(path(), selector);
    if (const std::optional<Published> wanted = expected(selector)) {
      if (!is_published_as(path(), selector, *wanted)) write_whole(file, wanted->encode());
    } else if (unlink(file.c_str()) != 0 && errno != ENOENT) {
      fail_system(file, "remove", errno);
    }
  }
  sync_folder(models_folder(path()));
  catalogue_.write(done);
}

}  // namespace deepwood::repo
