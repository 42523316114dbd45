#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tools/sql/open_model.h"

namespace deepwood::sql {

// What one database connection has set and opened. SQLite lets in one thread at a time.
class Connection {
 public:
  using Handle = int64_t;
  using BadRows = std::map<size_t, std::string>;  // why, by row
  struct Opened {
    std::shared_ptr<OpenModel> model;
    Handle handle = 0;
  };

  explicit Connection(sqlite3* database) : database_(database) {}

  // The model that a location, a BLOB or a handle stands for now. It is opened only if it is new.
  Opened open(sqlite3_value* given);
  // Fills `answers`, and returns the rows that have none.
  BadRows predict(OpenModel& model, const dw_rows& rows, dw_output output,
                  std::vector<double>& answers);

  void set(std::string_view name, sqlite3_value* value);
  void give_setting(sqlite3_context* call, std::string_view name);
  dw_unknown unknown() const { return unknown_; }
  bool bad_rows_are_null() const { return bad_rows_are_null_; }

  // How many batched queries are running inside one another.
  int depth = 0;

 private:
  using Clock = std::chrono::steady_clock;
  struct Kept {
    Opened opened;
    std::string version;
    Clock::time_point checked;
    Clock::time_point used;
  };

  Opened open_location(const std::string& location);
  Opened open_blob(std::string_view blob);
  template <class Source>
  Opened add(std::string key, const Source& source, std::string version);
  // Closes the models that no statement holds, but for the `spared` latest.
  void close_idle(size_t spared);
  template <class Work>
  void with_room(const Work& work);
  const std::shared_ptr<dw::Context>& context();

  sqlite3* database_;
  dw_context_options options_ = dw::sized<dw_context_options>();
  dw_unknown unknown_ = DW_UNKNOWN_DEFAULT;
  bool bad_rows_are_null_ = false;
  std::shared_ptr<dw::Context> context_;
  std::map<std::string, Kept, std::less<>> kept_;  // by location, or by `blob_header`
  std::map<Handle, std::weak_ptr<OpenModel>> handles_;
  Handle last_handle_ = 0;
};

bool is_over_budget(const std::exception& error);

// The start of a .wood file, which holds its size and a hash of the rest.
std::string_view blob_header(std::string_view blob);

}  // namespace deepwood::sql
