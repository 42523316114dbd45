#pragma once

#include "tools/sql/sqlite.h"

namespace deepwood::sql {

// Whether a running statement writes a table that `query` reads. SQLite looks for that within one
// statement, but cannot see into a query that is given as text.
bool is_being_written(sqlite3* database, sqlite3_stmt* query);

}  // namespace deepwood::sql
