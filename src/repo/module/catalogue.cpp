// The only file that includes RocksDB.
#include "src/repo/module/catalogue.h"

#include <rocksdb/db.h>
#include <rocksdb/table.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <thread>

#include "io/base/error.h"

namespace deepwood::repo {
namespace {

// What RocksDB holds with these options, beside a batch and its copy in the memtable.
constexpr size_t kCatalogueMemory = size_t{4} << 20;
constexpr size_t kCatalogueCache = size_t{1} << 20;
constexpr size_t kBytesPerKey = 48;  // of a memtable, beside the key and the value
constexpr size_t kMostTables = 4;
constexpr uint64_t kSettledShare = 16;

class NoLog final : public rocksdb::Logger {
  using Logger::Logv;
  void Logv(const char* /*format*/, va_list /*arguments*/) override {}
};

// RocksDB's own pools keep their threads for good, and a forked child that exits aborts on
// joining them.
class NoPools final : public rocksdb::EnvWrapper {
 public:
  NoPools() : EnvWrapper(Env::Default()) {}

  void IncBackgroundThreadsIfNeeded(int /*count*/, Priority /*priority*/) override {}
  void SetBackgroundThreads(int /*count*/, Priority /*priority*/) override {}
  // The database waits for all such work before it closes.
  void Schedule(void (*work)(void*), void* argument, Priority /*priority*/, void* /*tag*/,
                void (* /*cancel*/)(void*)) override {
    std::thread(work, argument).detach();
  }
};

rocksdb::Options catalogue_options(rocksdb::Env& environment) {
  rocksdb::Options options;
  options.env = &environment;
  options.create_if_missing = true;
  // The default would silently drop all that follows damage in the middle of the log.
  options.wal_recovery_mode = rocksdb::WALRecoveryMode::kTolerateCorruptedTailRecords;
  options.compression = rocksdb::kZSTD;
  options.allow_fallocate = false;
  options.db_host_id.clear();
  options.info_log = std::make_shared<NoLog>();
  options.arena_block_size = size_t{64} << 10;
  // Nothing is left to background threads: opening turns the log into a table.
  options.write_buffer_size = size_t{16} << 30;
  options.disable_auto_compactions = true;
  options.max_file_opening_threads = 1;
  options.max_background_jobs = 1;
  options.stats_dump_period_sec = options.stats_persist_period_sec = 0;
  rocksdb::BlockBasedTableOptions table;
  table.block_cache = rocksdb::NewLRUCache(kCatalogueCache, 0);
  table.format_version = 5;  // so that a newer RocksDB leaves tables that an older one reads
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  return options;
}

}  // namespace

struct Catalogue::State {
  void check(const rocksdb::Status& status) const {
    if (status.ok()) return;
    if (status.IsCorruption()) {
      fail(ErrorKind::kDamaged, "{} is damaged: {}", folder, status.ToString());
    }
    fail(ErrorKind::kIo, "{}: {}", folder, status.ToString());
  }

  void open(Mode mode) {
    database.reset();
    rocksdb::DB* opened = nullptr;
    check(mode == Mode::kWrite
              ? rocksdb::DB::Open(catalogue_options(environment), folder, &opened)
              : rocksdb::DB::OpenForReadOnly(catalogue_options(environment), folder, &opened));
    database.reset(opened);
    logged = 0;
    if (mode == Mode::kRead) return;
    // RocksDB keeps two copies of its options, for people to read, and each outweighs ten trees.
    for (const auto& entry : std::filesystem::directory_iterator(folder)) {
      if (entry.path().filename().string().starts_with("OPTIONS-")) unlink(entry.path().c_str());
    }
  }

  // Unless `all`, the settled table of level 1 is left alone while it is much the largest.
  void merge_tables(bool all) const {
    std::vector<rocksdb::LiveFileMetaData> tables;
    database->GetLiveFilesMetaData(&tables);
    if (tables.size() <= (all ? 1 : kMostTables)) return;
    std::array<uint64_t, 2> bytes = {};
    for (const auto& table : tables) bytes[table.level == 0 ? 0 : 1] += table.size;
    const int level = all || bytes[1] < kSettledShare * bytes[0] ? 1 : 0;
    std::vector<std::string> names;
    for (const auto& table : tables) {
      if (table.level <= level) names.push_back(table.name);
    }
    rocksdb::CompactionOptions options;
    options.compression = rocksdb::kZSTD;
    check(database->CompactFiles(options, names, level));
  }

  std::string folder;
  Budget& budget;
  Reservation memory = {};
  size_t logged = 0;  // bytes in the memtable
  NoPools environment = {};
  std::unique_ptr<rocksdb::DB> database = {};
};

bool Catalogue::exists(const std::string& folder) {
  return access((folder + "/CURRENT").c_str(), F_OK) == 0;
}

Catalogue::Catalogue(const std::string& folder, Mode mode, Budget& budget)
    : state_(new State{folder, budget}) {
  budget.grow(state_->memory, kCatalogueMemory, "the repository's catalogue");
  if (mode == Mode::kRead && !exists(folder)) return;
  state_->open(mode);
  if (mode == Mode::kWrite) state_->merge_tables(false);
}

Catalogue::~Catalogue() = default;

std::optional<std::string> Catalogue::get(std::string_view key) const {
  if (!state_->database) return std::nullopt;
  std::string value;
  const rocksdb::Status status = state_->database->Get({}, key, &value);
  if (status.IsNotFound()) return std::nullopt;
  state_->check(status);
  return value;
}

void Catalogue::scan(std::string_view prefix,
                     const std::function<void(std::string_view, std::string_view)>& take) const {
  if (!state_->database) return;
  const std::unique_ptr<rocksdb::Iterator> at(state_->database->NewIterator({}));
  for (at->Seek(prefix); at->Valid() && at->key().starts_with(prefix); at->Next()) {
    take(at->key().ToStringView().substr(prefix.size()), at->value().ToStringView());
  }
  state_->check(at->status());
}

void Catalogue::write(const Batch& batch) {
  size_t bytes = 0;
  for (const auto& [key, value] : batch) {
    bytes += kBytesPerKey + key.size() + (value ? value->size() : 0);
  }
  state_->budget.grow(state_->memory, kCatalogueMemory + state_->logged + 2 * bytes,
                      "a change to the repository's catalogue");
  state_->logged += bytes;
  rocksdb::WriteBatch changes(bytes);
  for (const auto& [key, value] : batch) {
    state_->check(value ? changes.Put(key, *value) : changes.Delete(key));
  }
  rocksdb::WriteOptions options;
  options.sync = true;
  state_->check(state_->database->Write(options, &changes));
}

void Catalogue::compact() {
  state_->open(Mode::kWrite);
  state_->merge_tables(true);
}

}  // namespace deepwood::repo
