#pragma once

#include <sqlite3ext.h>

#include <memory>
#include <string_view>

#include "io/base/error.h"

SQLITE_EXTENSION_INIT3

// What the extension's parts need in dealing with SQLite.
namespace deepwood::sql {

// A failure whose status matters to SQLite's caller, such as a lock or an interrupt.
struct QueryError : std::runtime_error {
  QueryError(int status, const char* message) : std::runtime_error(message), status(status) {}
  int status;
};

struct Finalize {
  void operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }
};
using Prepared = std::unique_ptr<sqlite3_stmt, Finalize>;

// A BLOB's bytes, or anything else as UTF-8. They last as long as the value.
inline std::string_view bytes_of(sqlite3_value* value) {
  const void* data = sqlite3_value_type(value) == SQLITE_BLOB ? sqlite3_value_blob(value)
                                                              : sqlite3_value_text(value);
  const auto size = static_cast<size_t>(sqlite3_value_bytes(value));
  if (data == nullptr && sqlite3_value_type(value) == SQLITE_TEXT) throw std::bad_alloc();
  return data == nullptr ? "" : std::string_view(static_cast<const char*>(data), size);
}

inline void give_text(sqlite3_context* call, std::string_view text) {
  sqlite3_result_text64(call, text.data(), text.size(), SQLITE_TRANSIENT, SQLITE_UTF8);
}

// A destructor for what SQLite keeps on our behalf.
template <class T>
void destroy(void* object) {
  delete static_cast<T*>(object);
}

}  // namespace deepwood::sql
