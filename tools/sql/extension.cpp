// The entry point. docs/sql.md is the manual.
#include "tools/sql/registration.h"

SQLITE_EXTENSION_INIT1

namespace {

bool is_loaded(sqlite3* database) {
  return sqlite3_exec(database, "SELECT deepwood_config('unknown')", nullptr, nullptr, nullptr) ==
         SQLITE_OK;
}

// SQLite bars a function from indexes, checks and generated columns while it parses them, and only
// if it knows the function by then. So a schema that is parsed already has to be parsed again.
int forget_schema(sqlite3* database) {
  int writable = 0;
  sqlite3_db_config(database, SQLITE_DBCONFIG_WRITABLE_SCHEMA, -1, &writable);
  const int status =
      sqlite3_exec(database, "PRAGMA writable_schema = RESET", nullptr, nullptr, nullptr);
  sqlite3_db_config(database, SQLITE_DBCONFIG_WRITABLE_SCHEMA, writable, nullptr);
  return status;
}

}  // namespace

extern "C" DW_API int sqlite3_extension_init(sqlite3* database, char** message,
                                             const sqlite3_api_routines* routines) {
  using namespace deepwood::sql;
  SQLITE_EXTENSION_INIT2(routines)
  if (sqlite3_libversion_number() < 3'035'000) {
    *message = sqlite3_mprintf("deepwood needs SQLite 3.35 or later, not %s", sqlite3_libversion());
    return SQLITE_ERROR;
  }
  // Loading again must not undo the settings.
  if (is_loaded(database)) return SQLITE_OK;
  try {
    const auto connection = std::make_shared<Connection>(database);
    int status = forget_schema(database);
    if (status == SQLITE_OK) status = register_functions(database, connection);
    if (status == SQLITE_OK) status = register_batch_table(database, connection);
    if (status != SQLITE_OK) *message = sqlite3_mprintf("%s", sqlite3_errmsg(database));
    return status;
  } catch (const std::bad_alloc&) {
    return SQLITE_NOMEM;
  }
}
