#include "tools/sql/connection.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>
#include <vector>

#include "io/base/size.h"
#include "io/open_source.h"
#include "layout/format/format.h"
#include "src/api/model_handle.h"
#include "src/rows/text.h"

namespace deepwood::sql {
namespace {

// Each holds a file descriptor or a BLOB.
constexpr size_t kIdleModels = 32;
// Asking a server before every statement would cost more than the statement.
constexpr std::chrono::seconds kRemoteTrust{1};
constexpr std::chrono::milliseconds kPollInterval{50};
constexpr int64_t kMostThreads = 4096;

constexpr std::array<std::string_view, 3> kUnknownRules = {"default", "error", "missing"};
constexpr std::array<std::string_view, 2> kBadRowRules = {"error", "null"};

int32_t choose_setting(std::string_view name, sqlite3_value* value,
                       std::span<const std::string_view> choices) {
  const auto found = std::ranges::find(choices, bytes_of(value));
  if (found != choices.end()) return static_cast<int32_t>(found - choices.begin());
  std::string list;
  for (const std::string_view choice : choices) list += fmt::format(" '{}'", choice);
  fail(ErrorKind::kInvalidArgument, "{} is {}, but must be one of{}", name,
       quoted_text(bytes_of(value)), list);
}

[[noreturn]] void fail_setting(std::string_view name) {
  fail(ErrorKind::kInvalidArgument,
       "there is no setting {}; there are memory, threads, unknown and on_bad_row",
       quoted_text(name));
}

// What the library's callbacks share during one call.
struct Progress {
  sqlite3* database;
  Connection::BadRows bad;
  std::chrono::steady_clock::time_point polled = std::chrono::steady_clock::now();
  bool interrupted = false;
};

// Before 3.41, the only way to learn of sqlite3_interrupt is to run a statement.
int poll_interrupt(void* user) {
  Progress& progress = *static_cast<Progress*>(user);
  const auto now = std::chrono::steady_clock::now();
  if (now - progress.polled > kPollInterval && !progress.interrupted) {
    progress.polled = now;
    progress.interrupted =
        sqlite3_exec(progress.database, "SELECT 1", nullptr, nullptr, nullptr) == SQLITE_INTERRUPT;
  }
  return progress.interrupted ? 1 : 0;
}

}  // namespace

bool is_over_budget(const std::exception& error) {
  if (const auto* inner = dynamic_cast<const Error*>(&error)) {
    return inner->kind() == ErrorKind::kBudget;
  }
  const auto* outer = dynamic_cast<const dw::Error*>(&error);
  return outer != nullptr && outer->status() == DW_BUDGET_TOO_SMALL;
}

std::string_view blob_header(std::string_view blob) { return blob.substr(0, sizeof(Header)); }

const std::shared_ptr<dw::Context>& Connection::context() {
  if (!context_) context_ = std::make_shared<dw::Context>(options_);
  return context_;
}

// Idle models must not make a budget too small.
template <class Work>
void Connection::with_room(const Work& work) {
  try {
    work();
  } catch (const std::exception& error) {
    if (!is_over_budget(error)) throw;
    close_idle(0);
    work();
  }
}

Connection::Opened Connection::open(sqlite3_value* given) {
  switch (sqlite3_value_type(given)) {
    case SQLITE_TEXT:
      return open_location(std::string(bytes_of(given)));
    case SQLITE_BLOB:
      return open_blob(bytes_of(given));
    case SQLITE_INTEGER: {
      const Handle handle = sqlite3_value_int64(given);
      const auto found = handles_.find(handle);
      if (found != handles_.end() && !found->second.expired()) {
        return {found->second.lock(), handle};
      }
      fail(ErrorKind::kInvalidArgument,
           "the first argument must be a model, and {} is no handle of an open one; call "
           "deepwood_open in the statement that uses its result",
           handle);
    }
    default:
      fail(ErrorKind::kInvalidArgument,
           "the first argument must be a model, as a path or a BLOB, but it is {}",
           sqlite3_value_type(given) == SQLITE_NULL ? "NULL" : "a real number");
  }
}

Connection::Opened Connection::open_location(const std::string& location) {
  if (location.find('\0') != location.npos) {
    fail(ErrorKind::kInvalidArgument,
         "a path cannot hold a NUL; if this is a model's contents, CAST it AS BLOB");
  }
  const Clock::time_point now = Clock::now();
  const auto found = kept_.find(location);
  if (found == kept_.end()) return add(location, location, location_version(location));
  Kept& kept = found->second;
  if (!is_remote(location) || now - kept.checked > kRemoteTrust) {
    std::string version = location_version(location);
    if (version != kept.version) return add(location, location, std::move(version));
    kept.checked = now;
  }
  kept.used = now;
  return kept.opened;
}

Connection::Opened Connection::open_blob(std::string_view blob) {
  if (blob.empty()) fail(ErrorKind::kInvalidArgument, "the model is an empty BLOB");
  // No location has a NUL.
  std::string key = '\0' + std::string(blob_header(blob));
  const auto found = kept_.find(key);
  if (found != kept_.end()) {
    // A damaged copy has the same header, and must not outlive its repair.
    const std::span<const std::byte> copy = found->second.opened.model->blob();
    if (copy.size() == blob.size() && std::memcmp(copy.data(), blob.data(), blob.size()) == 0) {
      found->second.used = Clock::now();
      return found->second.opened;
    }
  }
  return add(std::move(key), std::as_bytes(std::span(blob)), {});
}

template <class Source>
Connection::Opened Connection::add(std::string key, const Source& source, std::string version) {
  kept_.erase(key);
  // Looking for idle ones takes a pass over all, and a statement can hold thousands.
  if (kept_.size() % kIdleModels == 0) close_idle(kIdleModels / 2);
  Opened opened;
  with_room([&] { opened.model = std::make_shared<OpenModel>(context(), source); });
  opened.handle = ++last_handle_;
  if (opened.handle % kIdleModels == 0) {
    std::erase_if(handles_, [](const auto& entry) { return entry.second.expired(); });
  }
  handles_.emplace(opened.handle, opened.model);
  kept_.emplace(std::move(key), Kept{opened, std::move(version), Clock::now(), Clock::now()});
  return opened;
}

void Connection::close_idle(size_t spared) {
  std::vector<decltype(kept_)::iterator> idle;
  for (auto entry = kept_.begin(); entry != kept_.end(); ++entry) {
    if (entry->second.opened.model.use_count() == 1) idle.push_back(entry);
  }
  std::ranges::sort(idle, std::greater(), [](auto entry) { return entry->second.used; });
  for (size_t place = spared; place < idle.size(); ++place) kept_.erase(idle[place]);
}

Connection::BadRows Connection::predict(OpenModel& model, const dw_rows& rows, dw_output output,
                                        std::vector<double>& answers) {
  Progress progress{database_, {}};
  auto options = dw::sized<dw_predict_options>();
  options.output = output;
  options.unknown = unknown_;
  options.user = &progress;
  options.cancelled = poll_interrupt;
  options.on_bad_row = [](void* user, size_t row, const char* reason) {
    static_cast<Progress*>(user)->bad.emplace(row, reason);
  };
  answers.resize(rows.count * model.width(output));
  with_room([&] {
    const dw_status status =
        dw_predict(model.library().get(), &rows, &options, answers.data(), answers.size());
    if (progress.interrupted) throw QueryError(SQLITE_INTERRUPT, "interrupted");
    dw::check(status);
  });
  return std::move(progress.bad);
}

void Connection::set(std::string_view name, sqlite3_value* value) {
  if (name == "unknown") {
    unknown_ = choose_setting(name, value, kUnknownRules);
    return;
  }
  if (name == "on_bad_row") {
    bad_rows_are_null_ = choose_setting(name, value, kBadRowRules) != 0;
    return;
  }
  dw_context_options options = options_;
  if (name == "memory") {
    options.memory = parse_size(bytes_of(value));
  } else if (name == "threads") {
    const int64_t threads = sqlite3_value_int64(value);
    if (sqlite3_value_numeric_type(value) != SQLITE_INTEGER || threads < 1 ||
        threads > kMostThreads) {
      fail(ErrorKind::kInvalidArgument, "threads is {}, but must be from 1 to {}",
           quoted_text(bytes_of(value)), kMostThreads);
    }
    options.threads = threads;
  } else {
    fail_setting(name);
  }
  if (options.memory == options_.memory && options.threads == options_.threads) return;
  // A running statement keeps its models, and they their context.
  options_ = options;
  kept_.clear();
  context_.reset();
}

void Connection::give_setting(sqlite3_context* call, std::string_view name) {
  if (name == "unknown") return give_text(call, kUnknownRules[unknown_]);
  if (name == "on_bad_row") return give_text(call, kBadRowRules[bad_rows_are_null_ ? 1 : 0]);
  if (name != "memory" && name != "threads") fail_setting(name);
  const Context& inner = *context()->get()->context;
  sqlite3_result_int64(
      call, static_cast<int64_t>(name == "memory" ? inner.budget.limit() : inner.threads.size()));
}

}  // namespace deepwood::sql
